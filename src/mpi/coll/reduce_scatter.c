#include "mpi/coll/collective.h"

#include "mpi/coll/halving.h"
#include "mpi/coll/inter.h"
#include "mpi/coll/reduction.h"
#include "mpi/coll/tuning.h"

enum { SHORT_BLOCK = 32 << 10 };

static rp_data part_for(rp_data all, const int64_t *starts, int rank)
{
    return starts ? rp_data_slice(all, starts[rank], starts[rank + 1] - starts[rank]) : all;
}

void rp_plan_pairwise(rp_schedule *schedule, rp_op *op, rp_data input, const int64_t *starts, rp_data result,
                      const rp_comm *comm)
{
    rp_fold fold;
    rp_data sum = input.base == result.base ? rp_schedule_scratch(schedule, result.count, result.type) : result;
    rp_fold_open(&fold, schedule, op, result.count, comm);
    rp_fold_begin(&fold, part_for(input, starts, comm->rank), &sum);
    for (int distance = 1; distance < comm->size; distance++) {
        int to = rp_wrap(comm->rank + distance, comm->size), from = rp_wrap(comm->rank - distance, comm->size);
        rp_plan_send(schedule, part_for(input, starts, to), to);
        if (result.count) rp_fold_receive(&fold, from, from + 1, from);
    }
    if (result.count) rp_fold_finish(&fold);
    rp_schedule_wait(schedule);
    rp_schedule_copy(schedule, sum, result);
}

static void plan_through_root(rp_schedule *schedule, rp_op *op, rp_data all, const int64_t *starts, rp_data result,
                              const rp_comm *comm)
{
    rp_tree tree = rp_tree_over(schedule, rp_two_level_shape(comm, 2), 0, comm);
    rp_data total = comm->rank ? all : rp_schedule_scratch(schedule, all.count, all.type);
    rp_plan_reduction(schedule, op, all, &total, &tree, 0, comm);
    rp_schedule_wait(schedule);
    if (comm->rank) return rp_plan_receive(schedule, result, 0);
    for (int rank = 1; rank < comm->size; rank++) rp_plan_send(schedule, part_for(total, starts, rank), rank);
    rp_schedule_copy(schedule, part_for(total, starts, 0), result);
}

static int usual_algorithm(const rp_comm *comm, int64_t bytes)
{
    if (comm->size <= 2 || (bytes <= RP_LONG_VECTOR && rp_is_small_crowd(comm, 16))) return RP_reduce_scatter_ring;
    if (bytes <= RP_LONG_VECTOR && rp_wants_leaders(comm)) return RP_reduce_scatter_non_overlapping;
    return bytes / comm->size < SHORT_BLOCK || !rp_spans_hosts(comm) ? RP_reduce_scatter_recursive_halving
                                                                     : RP_reduce_scatter_ring;
}

/* The two collectives have the same algorithms under other numbers. */
static int choose(rp_comm *comm, int64_t bytes, bool varying)
{
    int usual = usual_algorithm(comm, bytes);
    if (varying) return rp_choose(comm, RP_COLL_reduce_scatter, bytes, RP_USE(usual)).algorithm;
    static const int plain[] = {[RP_reduce_scatter_block_basic_linear] = RP_reduce_scatter_non_overlapping,
                                RP_reduce_scatter_butterfly,
                                RP_reduce_scatter_recursive_halving,
                                RP_reduce_scatter_butterfly,
                                RP_reduce_scatter_ring};
    int number = 0;
    while (plain[number] != usual) number++;
    return plain[rp_choose(comm, RP_COLL_reduce_scatter_block, bytes, RP_USE(number)).algorithm];
}

static void plan(rp_schedule *schedule, int algorithm, rp_op *op, rp_data all, const int64_t *starts, rp_data result,
                 const rp_comm *comm)
{
    if (algorithm == RP_reduce_scatter_non_overlapping)
        return plan_through_root(schedule, op, all, starts, result, comm);
    if (algorithm == RP_reduce_scatter_ring) return rp_plan_pairwise(schedule, op, all, starts, result, comm);
    rp_data work = rp_schedule_scratch(schedule, all.count, all.type);
    rp_plan_halving(schedule, op, all, work, comm);
    rp_plan_handing_out(schedule, work, starts, 0, result, comm);
}

int rp_reduce_scatter(const void *input, rp_data result, const rp_ints *counts, rp_op *op, rp_comm *comm, rp_form form)
{
    if (counts && !counts->values) return rp_error(RP_ERR_ARG, "the array of counts is null");
    RP_AUTO int64_t *starts = rp_alloc((comm->size + 1L) * sizeof *starts);
    starts[0] = 0;
    for (int i = 0; i < comm->size; i++) {
        int64_t count = counts ? rp_ints_at(*counts, i) : result.count;
        if (count < 0) return rp_error(RP_ERR_COUNT, "the count for rank %d is negative", i);
        starts[i + 1] = starts[i] + count;
    }
    result.count = starts[comm->rank + 1] - starts[comm->rank];
    rp_data all = RP_DATA(input == RP_IN_PLACE ? result.base : input, starts[comm->size], result.type);
    RP_TRY(rp_data_check(all));
    RP_TRY(rp_check_reduction(input, result, op, true));
    if (rp_unlikely(comm->is_inter)) return rp_inter_allreduce(input, result, starts, op, comm, form);
    if (!counts && rp_data_size(all)) RP_TRY(rp_layout_review(comm, form));
    int algorithm = choose(comm, rp_data_size(all), counts);
    rp_schedule *schedule = rp_schedule_new(comm, form);
    if (rp_data_size(all)) plan(schedule, algorithm, op, all, starts, result, comm);
    return rp_schedule_launch(schedule, NULL);
}
