/* rp_device_memory_ops for CUDA. Each operation runs in the context that owns the memory, since the calling thread may
 * have another one or none. Copies use the thread's default stream, which has no state for a checkpoint or a reset of
 * the device to invalidate. */
#include "accelerator/cuda_driver.h"

#include "util/memory.h"

#include <string.h>

typedef struct {
    void *context; /* NULL for memory from a pool or from cuMemMap */
    unsigned memory_type, is_managed;
    int device_ordinal;
    unsigned long long allocation_id;
} pointer_attributes;

/* The driver returns zeroes for plain host memory, and fails before cuInit, when there is no other memory. */
static pointer_attributes query_pointer(const void *address)
{
    static const int names[] = {CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                CU_POINTER_ATTRIBUTE_BUFFER_ID};
    pointer_attributes result = {0};
    void *values[] = {&result.context, &result.memory_type, &result.is_managed, &result.device_ordinal,
                      &result.allocation_id};
    if (rp_cuda.cuPointerGetAttributes(RP_LENGTH(names), names, values, address)) return (pointer_attributes){0};
    return result;
}

static bool is_on_device(const pointer_attributes *pointer)
{
    return pointer->memory_type == CU_MEMORYTYPE_DEVICE && !pointer->is_managed;
}

static bool is_device_memory(const void *address)
{
    pointer_attributes pointer = query_pointer(address);
    return is_on_device(&pointer);
}

/* A primary context is retained once and never released. Its handle stays the same across resets. */
static int push_context(const pointer_attributes *pointer, rp_why *why)
{
    static void *primary_contexts[RP_MAX_GPU_COUNT];
    if (pointer->context) return RP_CUDA_CALL(why, cuCtxPushCurrent_v2, pointer->context);
    if (pointer->device_ordinal < 0 || pointer->device_ordinal >= RP_MAX_GPU_COUNT)
        return rp_fail(why, "the device ordinal %d is not from 0 to %d", pointer->device_ordinal, RP_MAX_GPU_COUNT - 1);
    void **context = &primary_contexts[pointer->device_ordinal];
    int device;
    if (!*context && (RP_CUDA_CALL(why, cuDeviceGet, &device, pointer->device_ordinal) ||
                      RP_CUDA_CALL(why, cuDevicePrimaryCtxRetain, context, device)))
        return -1;
    return RP_CUDA_CALL(why, cuCtxPushCurrent_v2, *context);
}

static int push_context_of(const void *address, rp_why *why)
{
    pointer_attributes pointer = query_pointer(address);
    return push_context(&pointer, why);
}

static void pop_context(void)
{
    void *context;
    rp_cuda.cuCtxPopCurrent_v2(&context);
}

/* The driver may reject the pitches of a two-dimensional copy. Each row is then copied on its own. */
static int enqueue_copy(const rp_device_copy *copy, rp_why *why)
{
    rp_cuda_copy_2d rows = {
        .source = {.memory_type = CU_MEMORYTYPE_UNIFIED, .device_address = copy->source, .pitch = copy->source_pitch},
        .destination = {.memory_type = CU_MEMORYTYPE_UNIFIED,
                        .device_address = copy->destination,
                        .pitch = copy->destination_pitch},
        .width = copy->width,
        .height = copy->row_count};
    if (copy->row_count > 1 && rp_cuda.cuMemcpy2DAsync_v2(&rows, CU_STREAM_PER_THREAD) == 0) return 0;
    for (size_t row = 0; row < copy->row_count; row++)
        if (RP_CUDA_CALL(why, cuMemcpyAsync, copy->destination + row * copy->destination_pitch,
                         copy->source + row * copy->source_pitch, copy->width, CU_STREAM_PER_THREAD))
            return -1;
    return 0;
}

static int copy_memory(const rp_device_copy *copy, rp_why *why)
{
    pointer_attributes pointer = query_pointer(copy->source);
    if (!is_on_device(&pointer)) pointer = query_pointer(copy->destination);
    if (!is_on_device(&pointer)) {
        for (size_t row = 0; row < copy->row_count; row++)
            memcpy(copy->destination + row * copy->destination_pitch, copy->source + row * copy->source_pitch,
                   copy->width);
        return 0;
    }
    if (push_context(&pointer, why)) return -1;
    int result = enqueue_copy(copy, why) ? -1 : RP_CUDA_CALL(why, cuStreamSynchronize, CU_STREAM_PER_THREAD);
    pop_context();
    return result;
}

static bool is_ipc_buffer_valid(const rp_ipc_buffer *buffer)
{
    if (!buffer->address) return false;
    pointer_attributes pointer = query_pointer(buffer->address);
    return is_on_device(&pointer) && pointer.allocation_id == buffer->allocation_id;
}

static void release_ipc_buffer(rp_ipc_buffer *buffer, int (*release)(void *address))
{
    rp_why ignored; /* a buffer that stays mapped makes the next checkpoint fail with its own error */
    if (is_ipc_buffer_valid(buffer) && push_context_of(buffer->address, &ignored) == 0) {
        release(buffer->address);
        pop_context();
    }
    *buffer = (rp_ipc_buffer){0};
}

static void destroy_ipc_buffer(rp_ipc_buffer *buffer) { release_ipc_buffer(buffer, rp_cuda.cuMemFree_v2); }
static void close_ipc_buffer(rp_ipc_buffer *buffer) { release_ipc_buffer(buffer, rp_cuda.cuIpcCloseMemHandle); }

static int create_ipc_buffer(const void *neighbor, size_t size, rp_ipc_buffer *buffer, rp_why *why)
{
    *buffer = (rp_ipc_buffer){0};
    if (push_context_of(neighbor, why)) return -1;
    int result = RP_CUDA_CALL(why, cuMemAlloc_v2, &buffer->address, size);
    if (result == 0) {
        buffer->allocation_id = query_pointer(buffer->address).allocation_id;
        result = RP_CUDA_CALL(why, cuIpcGetMemHandle, &buffer->handle, buffer->address);
    }
    pop_context();
    if (result) destroy_ipc_buffer(buffer);
    return result;
}

static int open_ipc_buffer(const void *neighbor, const rp_ipc_handle *handle, rp_ipc_buffer *buffer, rp_why *why)
{
    *buffer = (rp_ipc_buffer){0};
    if (push_context_of(neighbor, why)) return -1;
    char *address;
    int result = RP_CUDA_CALL(why, cuIpcOpenMemHandle_v2, &address, *handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    pop_context();
    if (result) return -1;
    *buffer =
        (rp_ipc_buffer){.address = address, .allocation_id = query_pointer(address).allocation_id, .handle = *handle};
    return 0;
}

const rp_device_memory_ops rp_cuda_memory_ops = {
    .library_prefix = RP_CUDA_LIBRARY_PREFIX,
    .load_driver = rp_cuda_load_driver,
    .is_device_memory = is_device_memory,
    .copy_memory = copy_memory,
    .create_ipc_buffer = create_ipc_buffer,
    .open_ipc_buffer = open_ipc_buffer,
    .is_ipc_buffer_valid = is_ipc_buffer_valid,
    .destroy_ipc_buffer = destroy_ipc_buffer,
    .close_ipc_buffer = close_ipc_buffer,
};
