/* What Reprise needs of a GPU vendor's driver library, which is loaded at run time. CUDA is the one implementation. */
#ifndef RP_ACCELERATOR_ACCELERATOR_H
#define RP_ACCELERATOR_ACCELERATOR_H

#include "util/status.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* `row_count` rows of `width` bytes. A pitch is the distance between rows, and is at least `width`. */
typedef struct {
    char *destination;
    const char *source;
    size_t width, row_count;
    size_t destination_pitch, source_pitch;
} rp_device_copy;

/* Names a device buffer for other processes of the host. */
typedef struct {
    char bytes[64];
} rp_ipc_handle;

/* Device memory that is shared between processes. All zeroes is no buffer. */
typedef struct {
    char *address;
    uint64_t allocation_id; /* distinguishes it from a later allocation at `address` */
    rp_ipc_handle handle;
} rp_ipc_buffer;

/* Operations on the memory of the calling process. Any thread may call them. */
typedef struct {
    const char *library_prefix; /* of the driver library's file name */

    /* Loads the driver library from `path`, or by its usual name if that is NULL. It opens no device. */
    int (*load_driver)(const char *path, rp_why *why);

    /* Whether `address` is in device memory that the host cannot access. Managed and pinned memory is not. */
    bool (*is_device_memory)(const void *address);

    /* Either side may be host or device memory. The copy is complete on return. */
    int (*copy_memory)(const rp_device_copy *copy, rp_why *why);

    /* Allocates `size` bytes on the device that holds `neighbor`, and exports them. */
    int (*create_ipc_buffer)(const void *neighbor, size_t size, rp_ipc_buffer *buffer, rp_why *why);

    /* Maps another process's buffer for the device that holds `neighbor`. */
    int (*open_ipc_buffer)(const void *neighbor, const rp_ipc_handle *handle, rp_ipc_buffer *buffer, rp_why *why);

    /* False for no buffer, and for one that the program has destroyed by a reset of the device. */
    bool (*is_ipc_buffer_valid)(const rp_ipc_buffer *buffer);

    /* For a created and for an opened buffer. Both accept an invalid one, and clear `buffer`. */
    void (*destroy_ipc_buffer)(rp_ipc_buffer *buffer);
    void (*close_ipc_buffer)(rp_ipc_buffer *buffer);
} rp_device_memory_ops;

enum { RP_MAX_GPU_COUNT = 64 };

typedef struct {
    char uuid[48], model[96];
} rp_gpu;

/* The driver of a host, and the GPUs that the calling process may use there. */
typedef struct {
    char driver_version[80];
    bool can_change_gpu; /* a process can be restored on other GPUs than it had */
    int gpu_count;
    rp_gpu gpus[RP_MAX_GPU_COUNT];
} rp_gpu_inventory;

typedef struct {
    const char *old_uuid, *new_uuid;
} rp_gpu_mapping;

/* Operations on another process of the same user, whose threads must be running. The calling process opens the GPUs
 * and cannot close them again, so it should be a short-lived one. The sequence is lock, suspend, resume. */
typedef struct {
    const char *library_prefix; /* of the driver library's file name */
    const char *device_prefix;  /* of the file names of its devices */
    const char *control_device; /* the file name of a device that every user of the driver has open */

    /* As in rp_device_memory_ops. It also fails if the driver is too old for checkpoints. */
    int (*load_driver)(const char *path, rp_why *why);

    int (*read_inventory)(rp_gpu_inventory *inventory, rp_why *why);

    /* The free memory of `gpu`. */
    int (*get_free_bytes)(const rp_gpu *gpu, int64_t *bytes, rp_why *why);

    /* The memory that `pid` has on `gpu`, which is what suspend takes of host memory. */
    int (*get_used_bytes)(const rp_gpu *gpu, pid_t pid, int64_t *bytes, rp_why *why);

    /* Fails if `pid` has a resource that suspend cannot save. It changes nothing. */
    int (*check_process)(pid_t pid, rp_why *why);

    /* Waits for submitted work, and blocks further calls to the driver. */
    int (*lock_process)(pid_t pid, int timeout_seconds, rp_why *why);

    /* Moves the device state into the process's host memory, and closes the devices. */
    int (*suspend_process)(pid_t pid, rp_why *why);

    /* Undoes whichever of suspend and lock have happened. `mappings` is empty, or has every GPU of the inventory. */
    int (*resume_process)(pid_t pid, const rp_gpu_mapping *mappings, int mapping_count, rp_why *why);
} rp_device_checkpoint_ops;

extern const rp_device_memory_ops rp_cuda_memory_ops;
extern const rp_device_checkpoint_ops rp_cuda_checkpoint_ops;

#endif
