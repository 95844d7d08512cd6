/* Buffers that have a block for each of several ranks. */
#ifndef RP_MPI_COLL_BLOCKS_H
#define RP_MPI_COLL_BLOCKS_H

#include "mpi/coll/team.h"
#include "mpi/device.h"
#include "mpi/schedule.h"

/* Without `counts`, the blocks are `data.count` elements each, in rank order.
 * With `types`, displacements are in bytes. */
typedef struct {
    rp_data data;
    bool varying;
    rp_ints counts, displacements;
    bool typed;
    rp_datatype *const *types;
} rp_blocks;

#define RP_BLOCKS(base, count, type) (&(rp_blocks){.data = RP_DATA(base, count, type)})
#define RP_BLOCKS_V(base, counts, displacements, type)                                                                 \
    (&(rp_blocks){RP_DATA(base, 0, type), true, counts, displacements, false, NULL})
#define RP_BLOCKS_W(base, counts, displacements, types)                                                                \
    (&(rp_blocks){RP_DATA(base, 0, NULL), true, counts, displacements, true, types})

RP_INLINE rp_data rp_block_of(const rp_blocks *blocks, int rank)
{
    rp_data all = blocks->data;
    if (!blocks->varying) return rp_data_slice(all, rank * all.count, all.count);
    if (!blocks->counts.values || !blocks->displacements.values) __builtin_unreachable(); /* see rp_blocks_check */
    int64_t count = rp_ints_at(blocks->counts, rank), displacement = rp_ints_at(blocks->displacements, rank);
    rp_data block = blocks->typed ? RP_DATA(all.base + displacement, count, count ? blocks->types[rank] : rp_byte)
                                  : rp_data_slice(all, displacement, count);
    return rp_describe_buffer(block.base, count, block.type);
}

static inline int rp_blocks_check(const rp_blocks *blocks, int size)
{
    if (!blocks->varying) return rp_data_check(blocks->data);
    if (!blocks->counts.values || !blocks->displacements.values || (blocks->typed && !blocks->types))
        return rp_error(RP_ERR_ARG, "an array of counts, displacements or datatypes is null");
    for (int rank = 0; rank < size; rank++) {
        rp_data block = {blocks->data.base, rp_ints_at(blocks->counts, rank), blocks->data.type};
        if (blocks->typed) block = rp_block_of(blocks, rank);
        RP_TRY(rp_data_check(block));
    }
    return RP_SUCCESS;
}

/* For a rank that has a buffer for all blocks, and its own one apart or in place. */
RP_INLINE int rp_check_own_block(rp_data mine, const rp_blocks *all, const rp_comm *comm)
{
    RP_TRY(rp_blocks_check(all, comm->size));
    if (mine.base == RP_IN_PLACE) return RP_SUCCESS;
    RP_TRY(rp_data_check(mine));
    return rp_check_apart(mine.base, rp_block_of(all, comm->rank));
}

/* Both sides know that a block is empty, so neither spends a message on it. */
RP_INLINE void rp_plan_send(rp_schedule *schedule, rp_data block, int rank)
{
    if (rp_data_size(block)) rp_schedule_send(schedule, block, rank);
}

RP_INLINE void rp_plan_receive(rp_schedule *schedule, rp_data block, int rank)
{
    if (rp_data_size(block)) rp_schedule_receive(schedule, block, rank);
}

/* Waits for the blocks of the ranks from `first` to before `end` below this one. The first batch also has our own. */
RP_INLINE void rp_plan_arrivals(rp_schedule *schedule, rp_data own, const rp_blocks *in, int first, int end,
                                const rp_comm *comm)
{
    for (int distance = first; distance < end; distance++) {
        int from = rp_wrap(comm->rank - distance, comm->size);
        rp_plan_receive(schedule, rp_block_of(in, from), from);
    }
    if (first == 1) rp_schedule_copy(schedule, own, rp_block_of(in, comm->rank));
    rp_schedule_wait(schedule);
}

#endif
