#include "mpi/coll/collective.h"

#include "mpi/coll/inter.h"
#include "mpi/coll/layout.h"
#include "mpi/coll/tuning.h"

enum { USUAL_FAN = 32, SHORT_BLOCK = 256, LONG_BLOCK = 128 << 10, MANY_RANKS = 32, MANY_ACROSS_HOSTS = 8 };

/* In round r, ranks whose sum is r trade blocks, so one spare block is enough. */
static void plan_in_place(rp_schedule *schedule, const rp_blocks *blocks, int rank, int size)
{
    int64_t largest = 0;
    for (int peer = 0; peer < size; peer++) largest = RP_MAX(largest, rp_data_size(rp_block_of(blocks, peer)));
    rp_data spare = rp_schedule_scratch(schedule, largest, rp_byte);
    for (int round = 0; round < size; round++) {
        int peer = rp_wrap(round - rank, size);
        if (peer == rank) continue;
        rp_data block = rp_block_of(blocks, peer);
        spare.count = rp_data_size(block);
        rp_schedule_copy(schedule, block, spare);
        rp_plan_send(schedule, spare, peer);
        rp_plan_receive(schedule, block, peer);
        rp_schedule_wait(schedule);
    }
}

/* With `fan` partners at a time. */
static inline void plan_direct(rp_schedule *schedule, const rp_blocks *out, const rp_blocks *in, int fan,
                               const rp_comm *comm)
{
    int first = 1;
    do {
        int end = first + RP_MIN(fan, comm->size - first);
        for (int distance = first; distance < end; distance++) {
            int to = rp_wrap(comm->rank + distance, comm->size);
            rp_plan_send(schedule, rp_block_of(out, to), to);
        }
        rp_plan_arrivals(schedule, rp_block_of(out, comm->rank), in, first, end, comm);
        first = end;
    } while (first < comm->size);
}

/* Place i holds the block that has to go i ranks up. Each round moves those with one bit of i set. */
static void plan_bruck(rp_schedule *schedule, const rp_blocks *out, const rp_blocks *in, int rank, int size)
{
    int64_t block = rp_data_size(in->data);
    char *places = rp_schedule_allocate(schedule, 2L * size * block), *leaving = places + size * block,
         *coming = leaving + size / 2 * block;
    for (int i = 0; i < size; i++)
        rp_schedule_copy(schedule, rp_block_of(out, rp_wrap(rank + i, size)), RP_BYTES(places + i * block, block));
    for (int bit = 1; bit < size; bit *= 2) {
        int64_t moved = 0, bytes;
        for (int i = bit; i < size; i += 2 * bit, moved += bytes)
            bytes = RP_MIN(bit, size - i) * block,
            rp_schedule_copy(schedule, RP_BYTES(places + i * block, bytes), RP_BYTES(leaving + moved, bytes));
        rp_schedule_send(schedule, RP_BYTES(leaving, moved), rp_wrap(rank + bit, size));
        rp_schedule_await(schedule, RP_BYTES(coming, moved), rp_wrap(rank - bit, size));
        moved = 0;
        for (int i = bit; i < size; i += 2 * bit, moved += bytes)
            bytes = RP_MIN(bit, size - i) * block,
            rp_schedule_copy(schedule, RP_BYTES(coming + moved, bytes), RP_BYTES(places + i * block, bytes));
    }
    for (int i = 0; i < size; i++)
        rp_schedule_copy(schedule, RP_BYTES(places + i * block, block), rp_block_of(in, rp_wrap(rank - i, size)));
}

static inline rp_choice choose(rp_comm *comm, const rp_blocks *in)
{
    if (in->typed) return RP_USE(RP_alltoall_linear_sync);
    if (in->varying) {
        int algorithm = rp_choose(comm, RP_COLL_alltoallv, 0, RP_USE(RP_alltoallv_basic_linear)).algorithm;
        return RP_USE(algorithm == RP_alltoallv_pairwise ? RP_alltoall_pairwise : RP_alltoall_linear_sync);
    }
    int64_t block = rp_data_size(in->data);
    bool combining = block <= SHORT_BLOCK && comm->size >= (rp_spans_hosts(comm) ? MANY_ACROSS_HOSTS : MANY_RANKS);
    /* One long block fills a network's link, and more at once only crowd each other's buffers. */
    int direct = block >= LONG_BLOCK && rp_spans_hosts(comm) ? RP_alltoall_pairwise : RP_alltoall_linear_sync;
    return rp_choose(comm, RP_COLL_alltoall, block * comm->size,
                     RP_USE(combining ? RP_alltoall_modified_bruck : direct));
}

int rp_alltoall(const rp_blocks *out, const rp_blocks *in, rp_comm *comm, rp_form form)
{
    if (rp_unlikely(comm->is_inter)) return rp_inter_exchange(out, false, in, comm, form);
    bool in_place = out->data.base == RP_IN_PLACE;
    RP_TRY(rp_blocks_check(in, comm->size));
    if (!in_place) RP_TRY(rp_blocks_check(out, comm->size));
    if (!in_place && rp_data_size(rp_block_of(out, comm->rank)))
        RP_TRY(rp_check_apart(rp_block_of(out, comm->rank).base, rp_block_of(in, comm->rank)));
    if (!in->varying && rp_data_size(in->data)) RP_TRY(rp_layout_review(comm, form));
    rp_choice choice = choose(comm, in);
    int fan = choice.algorithm == RP_alltoall_pairwise ? 1
              : choice.algorithm == RP_alltoall_linear ? comm->size
              : choice.fan                             ? choice.fan
                                                       : USUAL_FAN;
    rp_schedule *schedule = rp_schedule_new(comm, form);
    if (choice.algorithm == RP_alltoall_modified_bruck && rp_data_size(in->data))
        plan_bruck(schedule, in_place ? in : out, in, comm->rank, comm->size);
    else if (in_place) plan_in_place(schedule, in, comm->rank, comm->size);
    else plan_direct(schedule, out, in, fan, comm);
    return rp_schedule_launch(schedule, NULL);
}

int rp_exchange_bytes(const void *out, const int64_t *out_sizes, void **in, int64_t *in_sizes, rp_comm *comm)
{
    RP_TRY(rp_alltoall(RP_BLOCKS(out_sizes, sizeof *out_sizes, rp_byte), RP_BLOCKS(in_sizes, sizeof *in_sizes, rp_byte),
                       comm, RP_FORM_BLOCKING));
    RP_AUTO int64_t *from = rp_zalloc(comm->size + 1, sizeof *from), *to = rp_zalloc(comm->size + 1, sizeof *to);
    for (int i = 0; i < comm->size; i++) from[i + 1] = from[i] + out_sizes[i], to[i + 1] = to[i] + in_sizes[i];
    *in = rp_alloc(to[comm->size]);
    return rp_alltoall(RP_BLOCKS_V(out, ((rp_ints){out_sizes, true}), ((rp_ints){from, true}), rp_byte),
                       RP_BLOCKS_V(*in, ((rp_ints){in_sizes, true}), ((rp_ints){to, true}), rp_byte), comm,
                       RP_FORM_BLOCKING);
}
