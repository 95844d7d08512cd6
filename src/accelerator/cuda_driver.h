/* The part of the CUDA driver API that Reprise uses, declared here so that the build needs no CUDA toolkit. */
#ifndef RP_ACCELERATOR_CUDA_DRIVER_H
#define RP_ACCELERATOR_CUDA_DRIVER_H

#include "accelerator/accelerator.h"

#define RP_CUDA_LIBRARY_PREFIX "libcuda.so"

enum { CUDA_ERROR_NOT_READY = 600 };
enum { CU_MEMORYTYPE_DEVICE = 2, CU_MEMORYTYPE_UNIFIED = 4 };
enum { CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS = 1 };
enum {
    CU_POINTER_ATTRIBUTE_CONTEXT = 1,
    CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
    CU_POINTER_ATTRIBUTE_BUFFER_ID = 7,
    CU_POINTER_ATTRIBUTE_IS_MANAGED = 8,
    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,
};
enum { CU_PROCESS_STATE_RUNNING, CU_PROCESS_STATE_LOCKED, CU_PROCESS_STATE_CHECKPOINTED, CU_PROCESS_STATE_FAILED };

#define CU_STREAM_PER_THREAD ((void *)2)

/* One side of CUDA_MEMCPY2D. */
typedef struct {
    size_t x_offset, y_offset;
    int memory_type;
    const void *host_address, *device_address;
    void *array;
    size_t pitch;
} rp_cuda_copy_side;

/* CUDA_MEMCPY2D */
typedef struct {
    rp_cuda_copy_side source, destination;
    size_t width, height;
} rp_cuda_copy_2d;

/* CUcheckpointLockArgs */
typedef struct {
    unsigned timeout_ms, reserved0;
    uint64_t reserved1[7];
} rp_cuda_lock_arguments;

/* CUcheckpointGpuPair */
typedef struct {
    unsigned char old_uuid[16], new_uuid[16];
} rp_cuda_gpu_pair;

/* CUcheckpointRestoreArgs */
typedef struct {
    rp_cuda_gpu_pair *pairs;
    unsigned pair_count;
    char reserved0[44];
    uint64_t reserved1;
} rp_cuda_restore_arguments;

/* Each function returns a CUresult, in which 0 is success. A CUdeviceptr is passed like a pointer. */
#define RP_CUDA_REQUIRED_FUNCTIONS(X)                                                                                  \
    X(cuInit, unsigned flags)                                                                                          \
    X(cuGetErrorName, int result, const char **name)                                                                   \
    X(cuDriverGetVersion, int *version)                                                                                \
    X(cuDeviceGetCount, int *count)                                                                                    \
    X(cuDeviceGet, int *device, int ordinal)                                                                           \
    X(cuDeviceGetName, char *name, int capacity, int device)                                                           \
    X(cuDeviceGetUuid, unsigned char *uuid, int device)                                                                \
    X(cuDevicePrimaryCtxRetain, void **context, int device)                                                            \
    X(cuCtxPushCurrent_v2, void *context)                                                                              \
    X(cuCtxPopCurrent_v2, void **context)                                                                              \
    X(cuPointerGetAttributes, unsigned count, const int *attributes, void **values, const void *address)               \
    X(cuMemcpyAsync, void *destination, const void *source, size_t size, void *stream)                                 \
    X(cuMemcpy2DAsync_v2, const rp_cuda_copy_2d *copy, void *stream)                                                   \
    X(cuStreamSynchronize, void *stream)                                                                               \
    X(cuMemAlloc_v2, char **address, size_t size)                                                                      \
    X(cuMemFree_v2, void *address)                                                                                     \
    X(cuIpcGetMemHandle, rp_ipc_handle *handle, void *address)                                                         \
    X(cuIpcOpenMemHandle_v2, char **address, rp_ipc_handle handle, unsigned flags)                                     \
    X(cuIpcCloseMemHandle, void *address)

/* These are NULL before driver 570. */
#define RP_CUDA_CHECKPOINT_FUNCTIONS(X)                                                                                \
    X(cuCheckpointProcessGetState, int pid, int *state)                                                                \
    X(cuCheckpointProcessLock, int pid, rp_cuda_lock_arguments *arguments)                                             \
    X(cuCheckpointProcessCheckpoint, int pid, void *arguments)                                                         \
    X(cuCheckpointProcessRestore, int pid, rp_cuda_restore_arguments *arguments)                                       \
    X(cuCheckpointProcessUnlock, int pid, void *arguments)

#define RP_CUDA_DECLARE_FUNCTION(name, ...) int (*(name))(__VA_ARGS__);

/* Valid after rp_cuda_load_driver has succeeded. */
extern struct rp_cuda {
    RP_CUDA_REQUIRED_FUNCTIONS(RP_CUDA_DECLARE_FUNCTION)
    RP_CUDA_CHECKPOINT_FUNCTIONS(RP_CUDA_DECLARE_FUNCTION)
} rp_cuda;

/* As load_driver in rp_device_memory_ops. After one success, further calls do nothing. */
int rp_cuda_load_driver(const char *path, rp_why *why);

/* Returns 0 if `result` is 0. Otherwise it fails with the names of `function` and of `result`. */
int rp_cuda_check_result(int result, const char *function, rp_why *why);

/* Calls a function of rp_cuda, and returns 0, or -1 with the error in `why`. */
#define RP_CUDA_CALL(why, function, ...) rp_cuda_check_result(rp_cuda.function(__VA_ARGS__), #function, why)

#endif
