#include "accelerator/nvml.h"

#include "accelerator/cuda_driver.h"
#include "util/file.h"
#include "util/memory.h"

#include <dlfcn.h>

#define LIBRARY_NAME "libnvidia-ml.so.1"

enum { MAX_PROCESS_COUNT = 4096 };

/* nvmlMemory_t */
typedef struct {
    unsigned long long total, free, used;
} memory_info;

/* nvmlProcessInfo_t */
typedef struct {
    unsigned pid;
    long long used_bytes; /* -1 if it is not available */
    unsigned gpu_instance_id, compute_instance_id;
} process_info;

/* Each function returns an nvmlReturn_t, in which 0 is success. */
#define NVML_FUNCTIONS(X)                                                                                              \
    X(nvmlInit_v2, void)                                                                                               \
    X(nvmlSystemGetDriverVersion, char *version, unsigned capacity)                                                    \
    X(nvmlDeviceGetHandleByUUID, const char *uuid, void **device)                                                      \
    X(nvmlDeviceGetMemoryInfo, void *device, memory_info *memory)                                                      \
    X(nvmlDeviceGetComputeRunningProcesses_v3, void *device, unsigned *count, process_info *processes)

static struct {
    NVML_FUNCTIONS(RP_CUDA_DECLARE_FUNCTION)
    bool is_initialized;
} nvml;

static int check_result(int result, const char *function, rp_why *why)
{
    return result ? rp_fail(why, "%s returned the NVML error %d", function, result) : 0;
}

#define NVML_CALL(why, function, ...) check_result(nvml.function(__VA_ARGS__), #function, why)

static void *open_library(void)
{
    Dl_info driver;
    if (dladdr(rp_cuda.cuInit, &driver) && driver.dli_fname[0] == '/') {
        RP_AUTO char *directory = rp_get_parent_directory(driver.dli_fname);
        RP_AUTO char *path = rp_format("%s" LIBRARY_NAME, directory);
        void *library = dlopen(path, RTLD_LAZY);
        if (library) return library;
    }
    return dlopen(LIBRARY_NAME, RTLD_LAZY);
}

static int initialize_nvml(rp_why *why)
{
    if (nvml.is_initialized) return 0;
    void *library = open_library();
    if (!library) return rp_fail(why, "cannot load NVML, which is part of the NVIDIA driver: %s", dlerror());
#define RESOLVE(name, ...)                                                                                             \
    nvml.name = dlsym(library, #name);                                                                                 \
    if (!nvml.name) return rp_fail(why, LIBRARY_NAME " has no function %s; update the NVIDIA driver", #name);
    NVML_FUNCTIONS(RESOLVE)
    if (check_result(nvml.nvmlInit_v2(), "nvmlInit_v2", why)) return -1;
    nvml.is_initialized = true;
    return 0;
}

static int find_device(const rp_gpu *gpu, void **device, memory_info *memory, rp_why *why)
{
    if (initialize_nvml(why) || NVML_CALL(why, nvmlDeviceGetHandleByUUID, gpu->uuid, device)) return -1;
    return NVML_CALL(why, nvmlDeviceGetMemoryInfo, *device, memory);
}

int rp_nvml_get_driver_version(char *version, unsigned capacity, rp_why *why)
{
    return initialize_nvml(why) ? -1 : NVML_CALL(why, nvmlSystemGetDriverVersion, version, capacity);
}

int rp_nvml_get_free_bytes(const rp_gpu *gpu, int64_t *bytes, rp_why *why)
{
    void *device;
    memory_info memory;
    if (find_device(gpu, &device, &memory, why)) return -1;
    *bytes = (int64_t)memory.free;
    return 0;
}

int rp_nvml_get_used_bytes(const rp_gpu *gpu, pid_t pid, int64_t *bytes, rp_why *why)
{
    void *device;
    memory_info memory;
    unsigned process_count = MAX_PROCESS_COUNT;
    RP_AUTO process_info *processes = rp_zalloc(process_count, sizeof *processes);
    if (find_device(gpu, &device, &memory, why) ||
        NVML_CALL(why, nvmlDeviceGetComputeRunningProcesses_v3, device, &process_count, processes))
        return -1;
    *bytes = 0;
    for (const process_info *process = processes; process < processes + process_count; process++)
        if (process->pid == (unsigned)pid)
            *bytes = process->used_bytes < 0 ? (int64_t)memory.used : process->used_bytes;
    return 0;
}
