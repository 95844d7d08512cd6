/* The two algorithms differ in their order of arithmetic, so the choice never depends on where ranks live. */
#include "mpi/coll/collective.h"

#include "mpi/coll/reduction.h"
#include "mpi/coll/tuning.h"

enum { SHORTEST_SEGMENT = 8 << 10, SEGMENTS_PER_RANK = 4 };

/* Each round, a rank takes in the total of as many lower ranks as it has covered so far. The total that is being sent
 * cannot be the one that is written, so two buffers take turns, and the result's comes last. */
static void plan_doubling(rp_schedule *schedule, rp_op *op, rp_data total, rp_data result, int first,
                          const rp_comm *comm)
{
    int below = comm->rank - first, rounds = below ? 32 - __builtin_clz(below) : 0;
    rp_data other = below ? rp_schedule_scratch(schedule, result.count, result.type) : result;
    for (int span = 1; span < comm->size; span *= 2, rounds--) {
        if (comm->rank + span < comm->size) rp_schedule_send(schedule, total, comm->rank + span);
        if (below < span) continue;
        rp_data next = total.base == other.base || (total.base != result.base && rounds % 2) ? result : other;
        rp_schedule_combine(schedule, op, total.base, next, comm->rank - span, true);
        total = next;
    }
    rp_schedule_copy(schedule, total, result);
}

/* A pipeline, which does the least work. It pays once there are enough segments to keep the ranks busy. */
static void plan_chain(rp_schedule *schedule, rp_op *op, rp_data input, rp_data result, int first, const rp_comm *comm)
{
    int64_t most =
        rp_segment_count(result, RP_MAX(SHORTEST_SEGMENT, rp_data_size(result) / SEGMENTS_PER_RANK / comm->size));
    for (int64_t done = 0, count; (count = RP_MIN(most, result.count - done)); done += count) {
        rp_data ours = rp_data_slice(input, done, count), total = rp_data_slice(result, done, count);
        if (comm->rank > first) rp_schedule_combine(schedule, op, ours.base, total, comm->rank - 1, true);
        if (comm->rank + 1 < comm->size) rp_schedule_send(schedule, comm->rank > first ? total : ours, comm->rank + 1);
    }
    if (comm->rank == first) rp_schedule_copy(schedule, input, result);
}

/* Each rank's value moves one rank up, and the ranks but the first then scan those. */
static void plan_shift(rp_schedule *schedule, rp_data input, rp_data shifted, const rp_comm *comm)
{
    if (comm->rank + 1 < comm->size) rp_schedule_send(schedule, input, comm->rank + 1);
    if (comm->rank) rp_schedule_await(schedule, shifted, comm->rank - 1);
}

int rp_scan(const void *input, rp_data result, rp_op *op, bool exclusive, rp_comm *comm, rp_form form)
{
    RP_TRY(rp_comm_check_kind(comm, false));
    if (exclusive && !comm->rank) RP_TRY(rp_check_apart(input, result));
    RP_TRY(rp_check_reduction(input, result, op, !exclusive || comm->rank || input == RP_IN_PLACE));
    int algorithm =
        rp_choose(comm, exclusive ? RP_COLL_exscan : RP_COLL_scan, result.type->size * comm->size,
                  RP_USE(2 * rp_data_size(result) / SHORTEST_SEGMENT >= comm->size ? RP_scan_linear
                                                                                   : RP_scan_recursive_doubling))
            .algorithm;
    rp_schedule *schedule = rp_schedule_new(comm, form);
    if (!rp_data_size(result)) return rp_schedule_launch(schedule, NULL);
    rp_data ours = rp_input_of(input, result);
    if (exclusive) {
        rp_data shifted =
            comm->rank && ours.base == result.base ? rp_schedule_scratch(schedule, result.count, result.type) : result;
        plan_shift(schedule, ours, shifted, comm);
        ours = shifted;
    }
    if (comm->rank >= exclusive)
        (algorithm == RP_scan_linear ? plan_chain : plan_doubling)(schedule, op, ours, result, exclusive, comm);
    return rp_schedule_launch(schedule, NULL);
}
