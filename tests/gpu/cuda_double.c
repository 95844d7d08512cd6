/* A test double of the NVIDIA driver's libcuda.so.1 and libnvidia-ml.so.1, with the states and errors of cuda.h.
 *
 * Device memory is an inaccessible address range whose contents are in a memfd. As in the real driver, a thread of each
 * process serves the checkpoint requests of other processes, and the process listens on an abstract socket. The
 * library's directory stands for /dev, and has the file HOSTNAME.conf or default.conf:
 *
 *     DRIVER_VERSION CUDA_VERSION
 *     UUID_BYTE MODEL FREE_MIB       (one line for each GPU)
 *
 * With -DOLD_DRIVER it has no checkpoint functions. */
#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    NO_DEVICE = 100,
    INVALID_CONTEXT = 201,
    ILLEGAL_STATE = 401,
    NOT_READY = 600,
    NOT_SUPPORTED = 801,
};
enum { RUNNING, LOCKED, CHECKPOINTED, FAILED };
enum { GET_STATE, LOCK, CHECKPOINT, RESTORE, UNLOCK };
enum { MAX_GPUS = 8, MAX_ALLOCATIONS = 256, MAX_CONTEXT_DEPTH = 8, PATH_SIZE = 512, UUID_SIZE = 16 };

typedef struct {
    char driver_version[32];
    int cuda_version, gpu_count;
    struct {
        int uuid_byte;
        char model[32];
        long free_mib;
    } gpus[MAX_GPUS];
} configuration;

typedef struct {
    char *address, *host_copy;
    size_t size;
    int fd, ordinal;
    uint64_t id;
    bool is_managed, is_imported;
    char import_path[PATH_SIZE]; /* as with the driver, no descriptor shows an import */
} allocation;

typedef struct {
    int pid, fd, ordinal;
    char padding[52];
} ipc_handle;

typedef struct {
    unsigned char old_uuid[UUID_SIZE], new_uuid[UUID_SIZE];
} gpu_pair;

typedef struct {
    int operation;
    unsigned pair_count;
    gpu_pair pairs[MAX_GPUS];
} control_request;

typedef struct {
    int result, state;
} control_reply;

typedef struct {
    size_t x_offset, y_offset;
    int memory_type;
    void *host_address;
    char *device_address;
    void *array;
    size_t pitch;
} copy_side;

typedef struct {
    copy_side source, destination;
    size_t width, height;
} copy_2d;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t state_changed = PTHREAD_COND_INITIALIZER;
static configuration config;
static allocation allocations[MAX_ALLOCATIONS];
static uint64_t last_allocation_id;
static int initialized_pid, state, control_fd, request_pipe[2], reply_pipe[2];
static bool has_endless_kernel;
static void *ipc_event_mapping, *semaphore_mapping;
static char contexts[MAX_GPUS]; /* the address of an element is the handle of that GPU's primary context */
static _Thread_local char *context_stack[MAX_CONTEXT_DEPTH];
static _Thread_local int context_depth;

static int open_driver_file(const char *name)
{
    Dl_info library;
    char path[PATH_SIZE];
    dladdr(&mutex, &library);
    int directory_length = (int)(strrchr(library.dli_fname, '/') - library.dli_fname);
    snprintf(path, sizeof path, "%.*s/%s", directory_length, library.dli_fname, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static void *map_driver_file(const char *name, void *address, size_t size)
{
    int fd = open_driver_file(name);
    void *mapping = mmap(address, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    if (mapping == MAP_FAILED) abort();
    close(fd);
    return mapping;
}

static configuration read_configuration(void)
{
    char host[64], name[PATH_SIZE], text[1024] = "", *position;
    gethostname(host, sizeof host);
    snprintf(name, sizeof name, "%s.conf", host);
    int fd = open_driver_file(name);
    if (fd < 0) fd = open_driver_file("default.conf");
    if (read(fd, text, sizeof text - 1) <= 0) abort();
    close(fd);
    configuration result = {0};
    snprintf(result.driver_version, sizeof result.driver_version, "%s", strtok_r(text, " \n", &position));
    result.cuda_version = (int)strtol(strtok_r(NULL, " \n", &position), NULL, 10);
    for (const char *word; (word = strtok_r(NULL, " \n", &position)); result.gpu_count++) {
        __auto_type gpu = &result.gpus[result.gpu_count];
        gpu->uuid_byte = (int)strtol(word, NULL, 10);
        snprintf(gpu->model, sizeof gpu->model, "%s", strtok_r(NULL, " \n", &position));
        gpu->free_mib = strtol(strtok_r(NULL, " \n", &position), NULL, 10);
    }
    return result;
}

static void open_devices(void)
{
    control_fd = open_driver_file("nvidiactl");
    semaphore_mapping = map_driver_file("nvidia-uvm", (void *)0x206000000, 4096);
}

static void create_storage(allocation *block)
{
    char name[32];
    snprintf(name, sizeof name, "gpu-%d", config.gpus[block->ordinal].uuid_byte);
    block->fd = memfd_create(name, MFD_CLOEXEC);
    if (ftruncate(block->fd, (off_t)block->size)) abort();
}

static void transfer_bytes(const allocation *block, size_t offset, char *host, size_t size, bool is_write)
{
    int fd = block->is_imported ? open(block->import_path, O_RDWR | O_CLOEXEC) : block->fd;
    ssize_t result = is_write ? pwrite(fd, host, size, (off_t)offset) : pread(fd, host, size, (off_t)offset);
    if (result != (ssize_t)size) abort();
    if (block->is_imported) close(fd);
}

/* Driver 580 stays locked after refusing managed memory, but NVIDIA does not promise that. */
static int checkpoint_allocations(void)
{
    for (allocation *block = allocations; block < allocations + MAX_ALLOCATIONS; block++) {
        if (!block->address) continue;
        if (block->is_managed || ipc_event_mapping) {
            state = FAILED;
            return NOT_SUPPORTED;
        }
        block->host_copy = malloc(block->size);
        transfer_bytes(block, 0, block->host_copy, block->size, false);
        close(block->fd);
    }
    close(control_fd);
    munmap(semaphore_mapping, 4096);
    state = CHECKPOINTED;
    return SUCCESS;
}

static int restore_allocations(const control_request *request)
{
    configuration host = read_configuration(), restored = config;
    for (int i = 0; i < MAX_ALLOCATIONS; i++)
        if (allocations[i].is_imported) return INVALID_VALUE;
    if (strcmp(host.driver_version, config.driver_version) != 0) return NOT_SUPPORTED;
    if (request->pair_count > 0 && host.cuda_version < 13000) return NOT_SUPPORTED;
    for (int ordinal = 0; ordinal < config.gpu_count; ordinal++) {
        int uuid_byte = request->pair_count > 0 ? -1 : config.gpus[ordinal].uuid_byte;
        for (unsigned i = 0; i < request->pair_count; i++)
            if (request->pairs[i].old_uuid[0] == config.gpus[ordinal].uuid_byte)
                uuid_byte = request->pairs[i].new_uuid[UUID_SIZE - 1];
        int index = 0;
        while (index < host.gpu_count && host.gpus[index].uuid_byte != uuid_byte) index++;
        if (index == host.gpu_count || strcmp(host.gpus[index].model, config.gpus[ordinal].model) != 0)
            return INVALID_VALUE;
        restored.gpus[ordinal] = host.gpus[index];
    }
    config = restored;
    open_devices();
    for (allocation *block = allocations; block < allocations + MAX_ALLOCATIONS; block++) {
        if (!block->address) continue;
        create_storage(block);
        transfer_bytes(block, 0, block->host_copy, block->size, true);
        free(block->host_copy);
    }
    state = LOCKED;
    return SUCCESS;
}

static int execute_request(const control_request *request)
{
    static const int required_states[] = {
        [LOCK] = RUNNING, [CHECKPOINT] = LOCKED, [RESTORE] = CHECKPOINTED, [UNLOCK] = LOCKED};
    if (request->operation == GET_STATE) return SUCCESS;
    if (state != required_states[request->operation]) return ILLEGAL_STATE;
    if (request->operation == CHECKPOINT) return checkpoint_allocations();
    if (request->operation == RESTORE) return restore_allocations(request);
    if (request->operation == LOCK && has_endless_kernel) return NOT_READY;
    state = request->operation == LOCK ? LOCKED : RUNNING;
    pthread_cond_broadcast(&state_changed);
    return SUCCESS;
}

static void *serve_requests(void *unused)
{
    control_request request;
    while (read(request_pipe[0], &request, sizeof request) == sizeof request) {
        pthread_mutex_lock(&mutex);
        control_reply reply = {.result = execute_request(&request)};
        reply.state = state;
        pthread_mutex_unlock(&mutex);
        if (write(reply_pipe[1], &reply, sizeof reply) != sizeof reply) abort();
    }
    return unused;
}

static void listen_on_abstract_socket(void)
{
    struct stat pid_namespace;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (stat("/proc/self/ns/pid", &pid_namespace)) abort();
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "cuda-uvmfd-%ju-%d",
                          (uintmax_t)pid_namespace.st_ino, getpid());
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (bind(fd, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + length + 2) || listen(fd, 128))
        abort();
}

int cuInit(unsigned flags)
{
    if (flags) return INVALID_VALUE;
    if (initialized_pid) return initialized_pid == getpid() ? SUCCESS : NOT_INITIALIZED;
    config = read_configuration();
    if (config.gpu_count == 0) return NO_DEVICE;
    open_devices();
    listen_on_abstract_socket();
    pthread_t thread;
    sigset_t all_signals, old_mask;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_SETMASK, &all_signals, &old_mask);
    if (pipe2(request_pipe, O_CLOEXEC) || pipe2(reply_pipe, O_CLOEXEC) ||
        pthread_create(&thread, NULL, serve_requests, NULL))
        abort();
    pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
    char name[16];
    snprintf(name, sizeof name, "cuda%04x%04x", (uint16_t)request_pipe[1], (uint16_t)reply_pipe[0]);
    pthread_setname_np(thread, name);
    initialized_pid = getpid();
    return SUCCESS;
}

static void unlock_mutex(pthread_mutex_t **locked) { pthread_mutex_unlock(*locked); }

/* Begins a function, which blocks while the process is locked and holds the mutex until it returns. */
#define ENTER_DRIVER(needs_context)                                                                                    \
    if (initialized_pid != getpid()) return NOT_INITIALIZED;                                                           \
    if ((needs_context) && context_depth == 0) return INVALID_CONTEXT;                                                 \
    __attribute__((cleanup(unlock_mutex))) pthread_mutex_t *locked = &mutex;                                           \
    pthread_mutex_lock(locked);                                                                                        \
    while (state == LOCKED || state == CHECKPOINTED) pthread_cond_wait(&state_changed, locked);                        \
    if (state == FAILED) return ILLEGAL_STATE

/* Not in the real driver: whether a kernel is running that no lock can wait for. */
void double_set_endless_kernel(int is_running) { has_endless_kernel = is_running; }

int cuGetErrorName(int result, const char **name)
{
    *name = result == NO_DEVICE         ? "CUDA_ERROR_NO_DEVICE"
            : result == NOT_INITIALIZED ? "CUDA_ERROR_NOT_INITIALIZED"
                                        : NULL;
    return *name ? SUCCESS : INVALID_VALUE;
}

int cuDriverGetVersion(int *version)
{
    *version = read_configuration().cuda_version;
    return SUCCESS;
}

int cuDeviceGetCount(int *count)
{
    ENTER_DRIVER(false);
    *count = config.gpu_count;
    return SUCCESS;
}

int cuDeviceGet(int *device, int ordinal)
{
    ENTER_DRIVER(false);
    *device = ordinal;
    return ordinal >= 0 && ordinal < config.gpu_count ? SUCCESS : INVALID_VALUE;
}

int cuDeviceGetName(char *name, int capacity, int device)
{
    ENTER_DRIVER(false);
    snprintf(name, capacity, "%s", config.gpus[device].model);
    return SUCCESS;
}

int cuDeviceGetUuid(unsigned char *uuid, int device)
{
    ENTER_DRIVER(false);
    memset(uuid, config.gpus[device].uuid_byte, UUID_SIZE);
    return SUCCESS;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    ENTER_DRIVER(false);
    *context = &contexts[device];
    return SUCCESS;
}

int cuCtxPushCurrent_v2(void *context)
{
    ENTER_DRIVER(false);
    if (!context || context_depth == MAX_CONTEXT_DEPTH) return INVALID_CONTEXT;
    context_stack[context_depth++] = context;
    return SUCCESS;
}

int cuCtxPopCurrent_v2(void **context)
{
    ENTER_DRIVER(true);
    *context = context_stack[--context_depth];
    return SUCCESS;
}

static allocation *find_allocation(const char *address)
{
    for (allocation *block = allocations; block < allocations + MAX_ALLOCATIONS; block++)
        if (address >= block->address && address < block->address + block->size) return block;
    return NULL;
}

/* An extra page keeps two allocations from being adjacent. */
static allocation *add_allocation(size_t size, bool is_managed)
{
    allocation *block = allocations;
    while (block->address)
        if (++block == allocations + MAX_ALLOCATIONS) abort();
    char *address = is_managed ? map_driver_file("nvidia-uvm", NULL, size + 4096)
                               : mmap(NULL, size + 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    *block = (allocation){.address = address,
                          .size = size,
                          .fd = -1,
                          .ordinal = (int)(context_stack[context_depth - 1] - contexts),
                          .id = ++last_allocation_id,
                          .is_managed = is_managed};
    return block;
}

/* An interprocess event is in a shared file, which stays mapped as long as the context exists. */
int cuEventCreate(void **event, unsigned flags)
{
    enum { DISABLE_TIMING = 2, INTERPROCESS = 4 };
    ENTER_DRIVER(true);
    if (flags != (DISABLE_TIMING | INTERPROCESS)) return INVALID_VALUE;
    *event = ipc_event_mapping = map_driver_file("cuda.shm.0", NULL, 4096);
    return SUCCESS;
}

int cuMemAlloc_v2(char **address, size_t size)
{
    ENTER_DRIVER(true);
    if (size == 0) return INVALID_VALUE;
    if (size >> 20 > (size_t)config.gpus[context_stack[context_depth - 1] - contexts].free_mib) return OUT_OF_MEMORY;
    allocation *block = add_allocation(size, false);
    create_storage(block);
    *address = block->address;
    return SUCCESS;
}

int cuMemAllocManaged(char **address, size_t size, unsigned flags)
{
    ENTER_DRIVER(true);
    if (flags != 1 && flags != 2) return INVALID_VALUE;
    *address = add_allocation(size, true)->address;
    return SUCCESS;
}

int cuMemFree_v2(char *address)
{
    ENTER_DRIVER(true);
    allocation *block = find_allocation(address);
    if (!block || block->address != address) return INVALID_VALUE;
    munmap(address, block->size + 4096);
    if (block->fd >= 0) close(block->fd);
    *block = (allocation){0};
    return SUCCESS;
}

int cuIpcCloseMemHandle(char *address) { return cuMemFree_v2(address); }

int cuIpcGetMemHandle(ipc_handle *handle, char *address)
{
    ENTER_DRIVER(true);
    allocation *block = find_allocation(address);
    if (!block || block->is_managed) return INVALID_VALUE;
    *handle = (ipc_handle){.pid = getpid(), .fd = block->fd, .ordinal = block->ordinal};
    memcpy(handle->padding, &block->id, sizeof block->id);
    return SUCCESS;
}

/* With CUDA_DOUBLE_NO_PEER_ACCESS it fails, as between GPUs that cannot reach each other. */
int cuIpcOpenMemHandle_v2(char **address, ipc_handle handle, unsigned flags)
{
    ENTER_DRIVER(true);
    if (handle.pid == getpid()) return INVALID_CONTEXT;
    char path[PATH_SIZE];
    struct stat storage;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", handle.pid, handle.fd);
    if (flags != 1 || getenv("CUDA_DOUBLE_NO_PEER_ACCESS") || stat(path, &storage)) return INVALID_VALUE;
    allocation *block = add_allocation(storage.st_size, false);
    block->fd = -1;
    block->is_imported = true;
    memcpy(block->import_path, path, sizeof path);
    *address = block->address;
    return SUCCESS;
}

/* Knows only the functions that the tests ask for. */
int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *status)
{
    (void)version, (void)flags;
    *function = NULL;
    if (strcmp(name, "cuGetProcAddress") == 0) *function = cuGetProcAddress_v2;
    if (strcmp(name, "cuIpcOpenMemHandle") == 0) *function = cuIpcOpenMemHandle_v2;
    if (strcmp(name, "cuIpcCloseMemHandle") == 0) *function = cuIpcCloseMemHandle;
    if (status) *status = *function == NULL;
    return SUCCESS;
}

int cuPointerGetAttributes(unsigned count, const int *attributes, void **values, const char *address)
{
    ENTER_DRIVER(false);
    const allocation *block = find_allocation(address);
    for (unsigned i = 0; i < count; i++) {
        switch (attributes[i]) {
        case 1: *(void **)values[i] = block ? &contexts[block->ordinal] : NULL; break;
        case 2: *(unsigned *)values[i] = block ? 2 : 0; break;
        case 7: *(uint64_t *)values[i] = block ? block->id : 0; break;
        case 8: *(unsigned *)values[i] = block && block->is_managed; break;
        case 9: *(int *)values[i] = block ? block->ordinal : -2; break;
        default: return INVALID_VALUE;
        }
    }
    return SUCCESS;
}

static bool access_memory(char *address, char *host, size_t size, bool is_write)
{
    const allocation *block = find_allocation(address);
    if (block && address + size > block->address + block->size) return false;
    if (block && !block->is_managed) transfer_bytes(block, address - block->address, host, size, is_write);
    else memcpy(is_write ? address : host, is_write ? host : address, size);
    return true;
}

int cuMemcpy(char *destination, char *source, size_t size)
{
    ENTER_DRIVER(true);
    char *bytes = malloc(size);
    bool is_valid = access_memory(source, bytes, size, false) && access_memory(destination, bytes, size, true);
    free(bytes);
    return is_valid ? SUCCESS : INVALID_VALUE;
}

int cuMemcpyAsync(char *destination, char *source, size_t size, void *stream)
{
    return (uintptr_t)stream > 2 ? INVALID_VALUE : cuMemcpy(destination, source, size);
}

int cuMemcpy2DAsync_v2(const copy_2d *copy, void *stream)
{
    int result = copy->source.pitch < copy->width || copy->destination.pitch < copy->width ? INVALID_VALUE : SUCCESS;
    for (size_t row = 0; row < copy->height && result == SUCCESS; row++)
        result = cuMemcpyAsync(copy->destination.device_address + row * copy->destination.pitch,
                               copy->source.device_address + row * copy->source.pitch, copy->width, stream);
    return result;
}

int cuStreamSynchronize(void *stream)
{
    ENTER_DRIVER(true);
    return (uintptr_t)stream > 2 ? INVALID_VALUE : SUCCESS;
}

#ifndef OLD_DRIVER

static int open_descriptor_of(int pid, unsigned long fd, int flags)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/fd/%lu", pid, fd);
    return open(path, flags | O_CLOEXEC);
}

/* The name of the serving thread has the descriptors of its pipes. Returns 0 if `pid` has no such thread. */
static unsigned long find_control_pipes(int pid)
{
    char pattern[PATH_SIZE];
    glob_t paths = {0};
    unsigned long descriptors = 0;
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/comm", pid);
    glob(pattern, 0, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc && !descriptors; i++) {
        char name[32] = "";
        int fd = open(paths.gl_pathv[i], O_RDONLY | O_CLOEXEC);
        if (read(fd, name, sizeof name - 1) > 0 && strncmp(name, "cuda0", 5) == 0)
            descriptors = strtoul(name + 4, NULL, 16);
        close(fd);
    }
    globfree(&paths);
    return descriptors;
}

static control_reply send_request(int pid, const control_request *request)
{
    control_reply reply = {.result = NOT_INITIALIZED};
    unsigned long descriptors = find_control_pipes(pid);
    if (!descriptors) return reply;
    int request_fd = open_descriptor_of(pid, descriptors >> 16, O_WRONLY);
    int reply_fd = open_descriptor_of(pid, descriptors & 0xffff, O_RDONLY);
    if (write(request_fd, request, sizeof *request) < 0 || read(reply_fd, &reply, sizeof reply) != sizeof reply)
        reply.result = INVALID_VALUE;
    close(request_fd);
    close(reply_fd);
    return reply;
}

/* The arguments are 64 bytes, of which all from `offset` on are reserved. */
static bool are_reserved_bytes_zero(const char *arguments, int offset)
{
    while (arguments && offset < 64)
        if (arguments[offset++]) return false;
    return true;
}

static int send_operation(int pid, int operation, const char *arguments, int reserved_offset)
{
    if (!are_reserved_bytes_zero(arguments, reserved_offset)) return INVALID_VALUE;
    return send_request(pid, &(control_request){.operation = operation}).result;
}

int cuCheckpointProcessGetState(int pid, int *process_state)
{
    control_reply reply = send_request(pid, &(control_request){.operation = GET_STATE});
    *process_state = reply.state;
    return reply.result;
}

int cuCheckpointProcessLock(int pid, const char *arguments) { return send_operation(pid, LOCK, arguments, 4); }
int cuCheckpointProcessCheckpoint(int pid, const char *arguments)
{
    return send_operation(pid, CHECKPOINT, arguments, 0);
}
int cuCheckpointProcessUnlock(int pid, const char *arguments) { return send_operation(pid, UNLOCK, arguments, 0); }

int cuCheckpointProcessRestore(int pid, const char *arguments)
{
    if (initialized_pid != getpid()) return NOT_INITIALIZED; /* persistence mode is off */
    struct {
        const gpu_pair *pairs;
        unsigned pair_count;
    } mapping = {0};
    if (arguments) memcpy(&mapping, arguments, sizeof mapping);
    if (!are_reserved_bytes_zero(arguments, 12) || mapping.pair_count > MAX_GPUS) return INVALID_VALUE;
    control_request request = {.operation = RESTORE, .pair_count = mapping.pair_count};
    for (unsigned i = 0; i < mapping.pair_count; i++) request.pairs[i] = mapping.pairs[i];
    return send_request(pid, &request).result;
}

#endif

/* NVML. A device handle is the byte of its UUID. */

typedef struct {
    unsigned pid;
    unsigned long long used_bytes;
    unsigned gpu_instance_id, compute_instance_id;
} process_info;

int nvmlInit_v2(void) { return SUCCESS; }

int nvmlSystemGetDriverVersion(char *version, unsigned capacity)
{
    snprintf(version, capacity, "%s", read_configuration().driver_version);
    return SUCCESS;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, uintptr_t *device)
{
    if (strlen(uuid) != 40 || strncmp(uuid, "GPU-", 4) != 0 || uuid[12] != '-' || uuid[27] != '-') return 2;
    *device = strtoul(uuid + 38, NULL, 16);
    return SUCCESS;
}

int nvmlDeviceGetMemoryInfo(uintptr_t device, unsigned long long total_free_used[3])
{
    configuration host = read_configuration();
    for (int i = 0; i < host.gpu_count; i++) {
        if ((uintptr_t)host.gpus[i].uuid_byte != device) continue;
        total_free_used[0] = total_free_used[1] = (unsigned long long)host.gpus[i].free_mib << 20;
        total_free_used[2] = 0;
        return SUCCESS;
    }
    return 2;
}

int nvmlDeviceGetComputeRunningProcesses_v3(uintptr_t device, unsigned *count, process_info *processes)
{
    char expected_target[64];
    glob_t paths = {0};
    unsigned capacity = *count;
    *count = 0;
    snprintf(expected_target, sizeof expected_target, "/memfd:gpu-%ju (deleted)", (uintmax_t)device);
    glob("/proc/[0-9]*/fd/*", 0, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc && *count < capacity; i++) {
        char target[64] = "";
        struct stat storage;
        if (readlink(paths.gl_pathv[i], target, sizeof target - 1) < 0 || strcmp(target, expected_target) != 0 ||
            stat(paths.gl_pathv[i], &storage))
            continue;
        unsigned pid = strtoul(paths.gl_pathv[i] + strlen("/proc/"), NULL, 10);
        if (*count == 0 || processes[*count - 1].pid != pid) processes[(*count)++] = (process_info){.pid = pid};
        processes[*count - 1].used_bytes += storage.st_size;
    }
    globfree(&paths);
    return SUCCESS;
}
