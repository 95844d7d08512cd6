#include "mpi/coll/collective.h"

#include "mpi/coll/halving.h"
#include "mpi/coll/image.h"
#include "mpi/coll/inter.h"
#include "mpi/coll/reduction.h"
#include "mpi/coll/tuning.h"

enum { SHORT_IN_CROWD = 1024, LONG_ACROSS_HOSTS = 64 << 10, USUAL_SEGMENT = 1 << 20 };

static inline rp_choice usual_choice(const rp_comm *comm, int64_t bytes)
{
    if (bytes > (rp_spans_hosts(comm) ? LONG_ACROSS_HOSTS : RP_LONG_VECTOR)) return RP_USE(RP_allreduce_rabenseifner);
    if (!rp_wants_leaders(comm) || (bytes > SHORT_IN_CROWD && !rp_spans_hosts(comm)))
        return RP_USE(RP_allreduce_recursive_doubling);
    return RP_USE(rp_is_small_crowd(comm, 8)    ? RP_allreduce_allgather_reduce
                  : rp_is_crowded_network(comm) ? RP_allreduce_nonoverlapping
                                                : RP_allreduce_two_level);
}

/* Among the leaders of the units, each of which holds its unit's range. */
RP_INLINE void plan_doubling(rp_fold *fold, rp_units units, rp_data result)
{
    rp_team team = rp_team_of(units.count);
    int player = rp_player_of(team, units.own);
    if (rp_first_of(team, player) != units.own) {
        rp_fold_send(fold, rp_leader_of(units, units.own - 1));
        rp_schedule_wait(fold->schedule);
        return rp_schedule_await(fold->schedule, result, rp_leader_of(units, units.own - 1));
    }
    int second = rp_leader_of(units, units.own + 1);
    if (player < team.extra) rp_fold_absorb(fold, second, rp_leader_of(units, units.own + 2), second);
    for (int span = 1; span < team.players; span *= 2) {
        int other = (player ^ span) & -span, peer = rp_leader_of(units, rp_first_of(team, player ^ span));
        rp_fold_send(fold, peer);
        rp_fold_absorb(fold, rp_leader_of(units, rp_first_of(team, other)),
                       rp_leader_of(units, rp_first_of(team, other + span)), peer);
    }
    rp_fold_finish(fold);
    if (player < team.extra) rp_schedule_send(fold->schedule, result, second);
}

static void plan_two_level(rp_fold *fold, rp_data result, const rp_comm *comm)
{
    rp_tree tree = rp_tree_within(fold->schedule, rp_hosts_as_units(comm), comm);
    rp_fold_ascend(fold, &tree);
    if (tree.parent < 0) plan_doubling(fold, rp_hosts_as_units(comm), result);
    else rp_schedule_wait(fold->schedule);
    rp_plan_descent(fold->schedule, &tree, result);
}

static void plan_ring(rp_schedule *schedule, rp_op *op, rp_data input, rp_data result, const rp_comm *comm)
{
    RP_AUTO int64_t *starts = rp_alloc(2 * (comm->size + 1L) * sizeof *starts);
    int64_t *counts = starts + comm->size + 1;
    for (int i = 0; i <= comm->size; i++) starts[i] = (int64_t)((__int128)result.count * i / comm->size);
    for (int i = 0; i < comm->size; i++) counts[i] = starts[i + 1] - starts[i];
    const rp_blocks *parts =
        RP_BLOCKS_V(result.base, ((rp_ints){counts, true}), ((rp_ints){starts, true}), result.type);
    rp_plan_pairwise(schedule, op, input, starts, rp_block_of(parts, comm->rank), comm);
    rp_image image = rp_image_of(schedule, parts, comm->size);
    rp_plan_imaging(schedule, &image, parts, comm->size, true);
    rp_plan_ring(schedule, &image, -1, comm);
    rp_plan_imaging(schedule, &image, parts, comm->size, false);
}

static void plan_segment(rp_schedule *schedule, int algorithm, rp_op *op, rp_data input, rp_data result,
                         const rp_comm *comm)
{
    if (algorithm == RP_allreduce_rabenseifner) {
        rp_plan_halving(schedule, op, input, result, comm);
        rp_plan_doubling_back(schedule, result, comm);
    } else if (algorithm == RP_allreduce_ring || algorithm == RP_allreduce_segmented_ring) {
        plan_ring(schedule, op, input, result, comm);
    } else if (algorithm == RP_allreduce_allgather_reduce) {
        rp_plan_pairwise(schedule, op, input, NULL, result, comm);
    } else {
        rp_tree tree = rp_tree_over(schedule, algorithm == RP_allreduce_basic_linear ? RP_FLAT : RP_BINOMIAL, 0, comm);
        rp_plan_reduction(schedule, op, input, &result, &tree, 0, comm);
        rp_schedule_wait(schedule);
        rp_plan_descent(schedule, &tree, result);
    }
}

static inline void plan(rp_schedule *schedule, rp_choice choice, rp_op *op, rp_data input, rp_data result,
                        const rp_comm *comm)
{
    int algorithm = choice.algorithm;
    if (algorithm == RP_allreduce_recursive_doubling || algorithm == RP_allreduce_two_level) {
        rp_fold fold;
        rp_fold_open(&fold, schedule, op, result.count, comm);
        rp_fold_begin(&fold, input, &result);
        return algorithm == RP_allreduce_two_level ? plan_two_level(&fold, result, comm)
                                                   : plan_doubling(&fold, rp_ranks_as_units(comm), result);
    }
    if (!choice.segment && algorithm == RP_allreduce_segmented_ring) choice.segment = USUAL_SEGMENT;
    for (int64_t done = 0, count; (count = RP_MIN(rp_segment_count(result, choice.segment), result.count - done));
         done += count)
        plan_segment(schedule, algorithm, op, rp_data_slice(input, done, count), rp_data_slice(result, done, count),
                     comm);
}

int rp_allreduce(const void *input, rp_data result, rp_op *op, rp_comm *comm, rp_form form)
{
    if (rp_unlikely(comm->is_inter)) return rp_inter_allreduce(input, result, NULL, op, comm, form);
    RP_TRY(rp_check_reduction(input, result, op, true));
    int64_t bytes = rp_data_size(result);
    if (bytes) RP_TRY(rp_layout_review(comm, form));
    rp_choice choice = rp_choose(comm, RP_COLL_allreduce, bytes, usual_choice(comm, bytes));
    rp_schedule *schedule = rp_schedule_new(comm, form);
    if (bytes) plan(schedule, choice, op, rp_input_of(input, result), result, comm);
    return rp_schedule_launch(schedule, NULL);
}

int rp_combine_numbers(int64_t *numbers, int count, int operation, rp_comm *comm)
{
    rp_data data = RP_DATA(numbers, count, rp_datatype_numbered(RP_ID_INT64_T));
    if (!data.type) __builtin_unreachable(); /* it is predefined */
    return rp_allreduce(RP_IN_PLACE, data, rp_object_find(operation, RP_KIND_OP), comm, RP_FORM_BLOCKING);
}

int rp_range_of(int64_t value, int64_t *least, int64_t *greatest, rp_comm *comm)
{
    int64_t bounds[] = {~value, value};
    int error = rp_combine_numbers(bounds, 2, RP_ID_MAX, comm);
    *least = ~bounds[0], *greatest = bounds[1];
    return error;
}
