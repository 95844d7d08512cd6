/* Buffers in a GPU's memory.
 *
 * The bindings replace the datatype of such a buffer by its device view: a datatype with the same layout that never
 * counts as contiguous. So no transport sees the address, and every access to the data goes through
 * rp_move_scattered or rp_data_copy_any, which pass it on to this file. A view is correct for host memory too. */
#ifndef RP_MPI_DEVICE_H
#define RP_MPI_DEVICE_H

#include "accelerator/detection.h"
#include "mpi/datatype.h"
#include "util/list.h"

rp_datatype *rp_device_select_type(const void *base, rp_datatype *type);

/* Returns the device view of `type` if the buffer at `base` may be in device memory, and otherwise `type`, which may be
 * NULL. A view is valid as long as `type` is, and may be retained. */
RP_INLINE rp_datatype *rp_select_buffer_type(const void *base, rp_datatype *type)
{
    return rp_accelerator_may_be_loaded() ? rp_device_select_type(base, type) : type;
}

/* RP_DATA for a buffer that the program has passed. */
RP_INLINE rp_data rp_describe_buffer(const void *base, int64_t count, rp_datatype *type)
{
    return RP_DATA(base, count, rp_select_buffer_type(base, type));
}

RP_INLINE bool rp_is_device_view(const rp_datatype *type) { return rp_unlikely(type->host_type != NULL); }

/* The datatype that the program has passed. */
static inline rp_datatype *rp_get_host_type(rp_datatype *type) { return type->host_type ? type->host_type : type; }

bool rp_is_device_memory(const void *address);

/* memcpy for host or device memory on either side. Like all copies here, it ends the process if the driver fails. */
void rp_device_copy_bytes(void *destination, const void *source, int64_t size);

/* rp_move_scattered for `data` with a device view. `packed` may be in device memory too. */
void rp_device_move_packed(rp_data data, int64_t offset, char *packed, int64_t size, bool packing);

/* Copies the first `size` packed bytes, where at least one side has a device view. */
void rp_device_copy_data(rp_data source, rp_data destination, int64_t size);

/* Returns a copy of `data` in host memory, with the same layout and with the host type. The memory is added to
 * `scratch_blocks`; see scratch.h. */
rp_data rp_device_copy_to_host(rp_data data, rp_list *scratch_blocks);

#endif
