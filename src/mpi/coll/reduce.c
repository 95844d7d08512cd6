#include "mpi/coll/collective.h"

#include "mpi/coll/halving.h"
#include "mpi/coll/inter.h"
#include "mpi/coll/reduction.h"
#include "mpi/coll/tuning.h"

enum { HALVED = 128 << 10, USUAL_SEGMENT = 128 << 10, USUAL_FAN = 4 };

static rp_choice usual_choice(const rp_comm *comm, int64_t bytes)
{
    if (bytes >= HALVED && comm->size > 2 && !rp_is_crowded_network(comm)) return RP_USE(RP_reduce_rabenseifner);
    if (bytes < RP_LONG_VECTOR && rp_is_small_crowd(comm, 64)) return RP_USE(RP_reduce_knomial);
    return bytes < RP_LONG_VECTOR ? (rp_choice){RP_reduce_two_level, USUAL_FAN, 0} : RP_USE(RP_reduce_binomial);
}

static rp_shape shape_for(rp_choice choice, const rp_comm *comm)
{
    int fan = choice.fan ? choice.fan : USUAL_FAN;
    switch (choice.algorithm) {
    case RP_reduce_linear: return RP_FLAT;
    case RP_reduce_chain: return (rp_shape){RP_CHAINS, fan, NULL};
    case RP_reduce_pipeline: return (rp_shape){RP_CHAINS, 1, NULL};
    case RP_reduce_binary:
    case RP_reduce_in_order_binary: return (rp_shape){RP_KARY, 2, NULL};
    case RP_reduce_knomial: return (rp_shape){RP_KNOMIAL, fan, NULL};
    case RP_reduce_two_level: return rp_two_level_shape(comm, fan);
    default: return RP_BINOMIAL;
    }
}

void rp_plan_reduction(rp_schedule *schedule, rp_op *op, rp_data input, const rp_data *result, const rp_tree *tree,
                       int64_t segment, const rp_comm *comm)
{
    rp_fold fold;
    rp_fold_open(&fold, schedule, op, rp_segment_count(input, segment), comm);
    for (int64_t done = 0, count; (count = RP_MIN(fold.capacity, input.count - done)); done += count) {
        rp_data part = rp_data_slice(tree->parent < 0 ? *result : input, done, count);
        rp_fold_begin(&fold, rp_data_slice(input, done, count), tree->parent < 0 ? &part : NULL);
        rp_fold_ascend(&fold, tree);
        if (tree->parent < 0) rp_fold_finish(&fold);
    }
}

int rp_reduce(const void *input, rp_data result, rp_op *op, int root, rp_comm *comm, rp_form form)
{
    if (rp_unlikely(comm->is_inter)) return rp_inter_reduce(input, result, op, root, comm, form);
    RP_TRY(rp_check_root(comm, root));
    RP_TRY(rp_check_reduction(input, result, op, comm->rank == root));
    int64_t bytes = rp_data_size(result);
    rp_choice choice = rp_choose(comm, RP_COLL_reduce, bytes, usual_choice(comm, bytes));
    rp_schedule *schedule = rp_schedule_new(comm, form);
    if (bytes && choice.algorithm == RP_reduce_rabenseifner) {
        rp_data work = comm->rank == root ? result : rp_schedule_scratch(schedule, result.count, result.type);
        rp_plan_halving(schedule, op, rp_input_of(input, result), work, comm);
        rp_plan_handing_out(schedule, work, NULL, root, result, comm);
    } else if (bytes) {
        if (!choice.segment && (choice.algorithm == RP_reduce_chain || choice.algorithm == RP_reduce_pipeline))
            choice.segment = USUAL_SEGMENT;
        rp_tree tree = rp_tree_over(schedule, shape_for(choice, comm), root, comm);
        rp_plan_reduction(schedule, op, rp_input_of(input, result), &result, &tree, choice.segment, comm);
    }
    return rp_schedule_launch(schedule, NULL);
}
