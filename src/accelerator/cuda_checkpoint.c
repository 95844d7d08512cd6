/* rp_device_checkpoint_ops for CUDA, over the cuCheckpointProcess functions. docs/gpu.md has what is known of them. */
#include "accelerator/cuda_driver.h"
#include "accelerator/ipc_imports.h"
#include "accelerator/nvml.h"
#include "util/maps.h"
#include "util/memory.h"
#include "util/process.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>

/* As cuDriverGetVersion reports driver 580. */
enum { MIN_VERSION_FOR_GPU_CHANGE = 13000 };

/* The address range that the driver reserves for its own mappings. */
#define DRIVER_RANGE_START UINT64_C(0x200000000)
#define DRIVER_RANGE_END UINT64_C(0x300200000)

static int load_driver(const char *path, rp_why *why)
{
    if (rp_cuda_load_driver(path, why)) return -1;
#define REQUIRE(name, ...)                                                                                             \
    if (!rp_cuda.name)                                                                                                 \
        return rp_fail_with(why, RP_ERROR_UNSUPPORTED,                                                                 \
                            "the NVIDIA driver has no %s, and cannot save GPU state; version 570 or later can",        \
                            #name);
    RP_CUDA_CHECKPOINT_FUNCTIONS(REQUIRE)
    return 0;
}

/* In the form of nvidia-smi: GPU-01234567-89ab-cdef-0123-456789abcdef */
static void format_uuid(const unsigned char bytes[16], char *text)
{
    text = stpcpy(text, "GPU");
    for (int i = 0; i < 16; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        text += sprintf(text, "%s%02x", starts_group ? "-" : "", bytes[i]);
    }
}

static int parse_uuid(const char *text, unsigned char bytes[16], rp_why *why)
{
    static const char digits[] = "0123456789abcdef";
    int digit_count = 0;
    for (const char *next = text; *next; next++) {
        const char *digit = strchr(digits, *next);
        if (!digit) continue;
        if (digit_count < 32) bytes[digit_count / 2] = (bytes[digit_count / 2] << 4) | (digit - digits);
        digit_count++;
    }
    return digit_count == 32 ? 0 : rp_fail_with(why, RP_ERROR_CORRUPT, "\"%s\" is not the UUID of a GPU", text);
}

static int read_inventory(rp_gpu_inventory *inventory, rp_why *why)
{
    int version;
    *inventory = (rp_gpu_inventory){0};
    if (RP_CUDA_CALL(why, cuInit, 0) || RP_CUDA_CALL(why, cuDriverGetVersion, &version) ||
        RP_CUDA_CALL(why, cuDeviceGetCount, &inventory->gpu_count) ||
        rp_nvml_get_driver_version(inventory->driver_version, sizeof inventory->driver_version, why))
        return -1;
    if (inventory->gpu_count > RP_MAX_GPU_COUNT)
        return rp_fail(why, "there are %d GPUs, and the limit is %d", inventory->gpu_count, RP_MAX_GPU_COUNT);
    inventory->can_change_gpu = version >= MIN_VERSION_FOR_GPU_CHANGE;
    for (int ordinal = 0; ordinal < inventory->gpu_count; ordinal++) {
        rp_gpu *gpu = &inventory->gpus[ordinal];
        int device;
        unsigned char uuid[16];
        if (RP_CUDA_CALL(why, cuDeviceGet, &device, ordinal) || RP_CUDA_CALL(why, cuDeviceGetUuid, uuid, device) ||
            RP_CUDA_CALL(why, cuDeviceGetName, gpu->model, sizeof gpu->model, device))
            return -1;
        format_uuid(uuid, gpu->uuid);
    }
    return 0;
}

/* `mapping` is one of the audit library's. */
static int check_ipc_imports(pid_t pid, const rp_mapping *mapping, rp_why *why)
{
    size_t size = mapping->end - mapping->start;
    RP_AUTO char *data = rp_zalloc(size + sizeof(rp_ipc_imports), 1);
    struct iovec local = {data, size}, remote = {(void *)mapping->start, size};
    if (process_vm_readv(pid, &local, 1, &remote, 1, 0) != (ssize_t)size)
        return rp_fail(why, "cannot read %s in process %d: %m", mapping->path, pid);
    const rp_ipc_imports *imports = memmem(data, size, RP_IPC_IMPORTS_MARKER, sizeof RP_IPC_IMPORTS_MARKER);
    if (!imports || imports->count <= 0) return 0;
    return rp_fail_with(why, RP_ERROR_UNSUPPORTED,
                        "process %d has CUDA IPC memory open (cudaIpcOpenMemHandle), which the driver cannot restore; "
                        "turn IPC off in the library that uses it, as with NCCL_P2P_DISABLE=1",
                        pid);
}

static int check_mapping(pid_t pid, const rp_mapping *mapping, rp_why *why)
{
    const char *name = basename(mapping->path);
    if (mapping->writable && strstr(name, RP_IPC_IMPORTS_LIBRARY)) return check_ipc_imports(pid, mapping, why);
    bool is_in_driver_range = mapping->start >= DRIVER_RANGE_START && mapping->end <= DRIVER_RANGE_END;
    if (strcmp(name, "nvidia-uvm") == 0 && !is_in_driver_range)
        return rp_fail_with(why, RP_ERROR_UNSUPPORTED,
                            "process %d has CUDA managed memory at %#" PRIx64
                            ", which the driver cannot save; allocate with cudaMalloc instead of cudaMallocManaged",
                            pid, mapping->start);
    if (strncmp(name, "cuda.shm.", strlen("cuda.shm.")) == 0)
        return rp_fail_with(
            why, RP_ERROR_UNSUPPORTED,
            "process %d uses CUDA IPC events (%s), which the driver cannot save; turn IPC off in the library "
            "that uses it, as with NCCL_P2P_DISABLE=1",
            pid, mapping->path);
    return 0;
}

static int check_process(pid_t pid, rp_why *why)
{
    /* A thread of the process serves the driver's requests, which would wait for ever. */
    if (rp_process_state(pid) == 'T')
        return rp_fail(why, "process %d is stopped, so its GPU state cannot be saved; send it SIGCONT first", pid);
    int state;
    if (RP_CUDA_CALL(why, cuCheckpointProcessGetState, pid, &state))
        return rp_fail_with(
            why, RP_ERROR_UNSUPPORTED,
            "process %d has a GPU open, but no CUDA state that the driver can save (%s); close NVML in it, "
            "or run it outside the job",
            pid, why->text);
    RP_AUTO_MAPS rp_maps maps = rp_maps_read(pid);
    if (maps.count == 0) return rp_fail(why, "cannot read the memory mappings of process %d", pid);
    for (size_t i = 0; i < maps.count; i++)
        if (check_mapping(pid, &maps.mappings[i], why)) return -1;
    return 0;
}

static int lock_process(pid_t pid, int timeout_seconds, rp_why *why)
{
    rp_cuda_lock_arguments arguments = {.timeout_ms = RP_MIN(timeout_seconds, INT_MAX / 1000) * 1000};
    int result = rp_cuda.cuCheckpointProcessLock(pid, &arguments);
    if (result == CUDA_ERROR_NOT_READY)
        return rp_fail(why,
                       "the GPU work of process %d has not ended within %d seconds; raise accelerator_lock_timeout",
                       pid, timeout_seconds);
    return rp_cuda_check_result(result, "cuCheckpointProcessLock", why);
}

static int suspend_process(pid_t pid, rp_why *why)
{
    uint64_t reserved_arguments[8] = {0};
    return RP_CUDA_CALL(why, cuCheckpointProcessCheckpoint, pid, reserved_arguments);
}

static int restore_process(pid_t pid, const rp_gpu_mapping *mappings, int mapping_count, rp_why *why)
{
    rp_cuda_gpu_pair pairs[RP_MAX_GPU_COUNT] = {0};
    for (int i = 0; i < mapping_count; i++)
        if (parse_uuid(mappings[i].old_uuid, pairs[i].old_uuid, why) ||
            parse_uuid(mappings[i].new_uuid, pairs[i].new_uuid, why))
            return -1;
    rp_cuda_restore_arguments arguments = {.pairs = mapping_count > 0 ? pairs : NULL, .pair_count = mapping_count};
    /* Unless the GPUs are in persistence mode, the driver requires cuInit before a restore. */
    return RP_CUDA_CALL(why, cuInit, 0) ? -1 : RP_CUDA_CALL(why, cuCheckpointProcessRestore, pid, &arguments);
}

static int resume_process(pid_t pid, const rp_gpu_mapping *mappings, int mapping_count, rp_why *why)
{
    int state;
    if (RP_CUDA_CALL(why, cuCheckpointProcessGetState, pid, &state)) return -1;
    if (state == CU_PROCESS_STATE_RUNNING) return 0;
    if (state == CU_PROCESS_STATE_FAILED) return rp_fail(why, "the driver has lost the GPU state of process %d", pid);
    if (state == CU_PROCESS_STATE_CHECKPOINTED && restore_process(pid, mappings, mapping_count, why)) return -1;
    uint64_t reserved_arguments[8] = {0};
    return RP_CUDA_CALL(why, cuCheckpointProcessUnlock, pid, reserved_arguments);
}

const rp_device_checkpoint_ops rp_cuda_checkpoint_ops = {
    .library_prefix = RP_CUDA_LIBRARY_PREFIX,
    .device_prefix = "nvidia",
    .control_device = "nvidiactl",
    .load_driver = load_driver,
    .read_inventory = read_inventory,
    .get_free_bytes = rp_nvml_get_free_bytes,
    .get_used_bytes = rp_nvml_get_used_bytes,
    .check_process = check_process,
    .lock_process = lock_process,
    .suspend_process = suspend_process,
    .resume_process = resume_process,
};
