/* Moves bytes between a typed buffer and its packed form, from any offset, so a transfer needs no state but the
 * number of bytes done. */
#ifndef RP_MPI_PACK_H
#define RP_MPI_PACK_H

#include "mpi/datatype.h"

#include <string.h>

/* memcpy, without the call for the sizes of one or two numbers. */
RP_INLINE void rp_copy_bytes(char *to, const char *from, size_t size)
{
    if (size >= 8 && size <= 16) memcpy(to, from, 8), memcpy(to + size - 8, from + size - 8, 8);
    else if (size) memcpy(to, from, size);
}

void rp_move_scattered(char *base, int64_t count, rp_datatype *type, int64_t offset, char *packed, int64_t size,
                       bool packing);

/* Both handle bytes `offset` to `offset + size` of the packed form, which must lie within the buffer. */
RP_INLINE void rp_pack(rp_data data, int64_t offset, void *packed, int64_t size)
{
    if (rp_likely(rp_data_is_contiguous(data))) rp_copy_bytes(packed, rp_data_start(data) + offset, size);
    else rp_move_scattered(data.base, data.count, data.type, offset, packed, size, true);
}

RP_INLINE void rp_unpack(rp_data data, int64_t offset, const void *packed, int64_t size)
{
    if (rp_likely(rp_data_is_contiguous(data))) rp_copy_bytes(rp_data_start(data) + offset, packed, size);
    else if (data.type->take_in) data.type->take_in(data.type, data.base, offset, packed, size);
    else rp_move_scattered(data.base, data.count, data.type, offset, (char *)packed, size, false);
}

int rp_data_copy_any(rp_data from, rp_data to);

/* As a message from one buffer to the other would: RP_ERR_TRUNCATE if it does not fit. */
RP_INLINE int rp_data_copy(rp_data from, rp_data to)
{
    if (rp_unlikely(!from.type->dense || !to.type->dense || rp_data_size(from) > rp_data_size(to)))
        return rp_data_copy_any(from, to);
    if (rp_data_start(from) != rp_data_start(to))
        rp_copy_bytes(rp_data_start(to), rp_data_start(from), rp_data_size(from));
    return RP_SUCCESS;
}

/* Whether `size` bytes from `position` on are within a packed buffer. */
int rp_pack_check(const void *packed, int64_t room, int64_t position, int64_t size);

/* MPI_Pack and MPI_Unpack. */
int rp_pack_at(rp_data data, const void *packed, int64_t room, int64_t *position, bool packing);

#endif
