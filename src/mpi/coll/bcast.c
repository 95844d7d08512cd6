#include "mpi/coll/collective.h"

#include "mpi/coll/image.h"
#include "mpi/coll/inter.h"
#include "mpi/coll/tuning.h"

enum { SHORT = 4 << 10, LONG = 512 << 10, USUAL_SEGMENT = 128 << 10, USUAL_FAN = 4 };

static rp_choice usual_choice(const rp_comm *comm, int64_t bytes)
{
    if (comm->size <= 2 || rp_is_small_crowd(comm, bytes <= SHORT ? 8 : 32)) return RP_USE(RP_bcast_basic_linear);
    if (bytes >= LONG && comm->size >= 8 && !rp_is_crowded(comm))
        return RP_USE(bytes / comm->size >= LONG ? RP_bcast_scatter_allgather_ring : RP_bcast_scatter_allgather);
    return (rp_choice){RP_bcast_two_level, bytes <= SHORT ? 8 : 2,
                       bytes >= LONG && rp_spans_hosts(comm) && !rp_is_crowded(comm) ? LONG : 0};
}

static rp_shape shape_for(rp_choice choice, const rp_comm *comm)
{
    int fan = choice.fan ? choice.fan : USUAL_FAN;
    switch (choice.algorithm) {
    case RP_bcast_chain: return (rp_shape){RP_CHAINS, fan, NULL};
    case RP_bcast_pipeline: return (rp_shape){RP_CHAINS, 1, NULL};
    case RP_bcast_split_binary_tree:
    case RP_bcast_binary_tree: return (rp_shape){RP_KARY, 2, NULL};
    case RP_bcast_knomial: return (rp_shape){RP_KNOMIAL, fan, NULL};
    case RP_bcast_two_level: return rp_two_level_shape(comm, fan);
    default: return RP_BINOMIAL;
    }
}

static void plan_in_parts(rp_schedule *schedule, const rp_tree *tree, rp_data bytes, int root, rp_choice choice,
                          const rp_comm *comm)
{
    if (choice.algorithm == RP_bcast_scatter_allgather || choice.algorithm == RP_bcast_scatter_allgather_ring) {
        rp_image image = {bytes.base, (bytes.count + comm->size - 1) / comm->size, NULL, bytes.count, false};
        rp_plan_scattering(schedule, &image, tree);
        rp_schedule_wait(schedule);
        return (choice.algorithm == RP_bcast_scatter_allgather ? rp_plan_bruck : rp_plan_ring)(schedule, &image, root,
                                                                                               comm);
    }
    for (int64_t done = 0; done < bytes.count; done += choice.segment) {
        if (tree->parent < 0) rp_schedule_wait(schedule);
        rp_plan_descent(schedule, tree, rp_data_slice(bytes, done, RP_MIN(choice.segment, bytes.count - done)));
    }
}

/* Ranks may describe the same bytes with different datatypes, so parts are cut from the packed form. */
static void plan(rp_schedule *schedule, rp_data data, int root, rp_choice choice, const rp_comm *comm)
{
    int64_t size = rp_data_size(data);
    rp_tree tree = rp_tree_over(schedule, shape_for(choice, comm), root, comm);
    bool scattered =
        choice.algorithm == RP_bcast_scatter_allgather || choice.algorithm == RP_bcast_scatter_allgather_ring;
    if (!choice.segment && (choice.algorithm == RP_bcast_chain || choice.algorithm == RP_bcast_pipeline))
        choice.segment = USUAL_SEGMENT;
    if (!scattered && (!choice.segment || choice.segment >= size)) return rp_plan_descent(schedule, &tree, data);
    bool packing = !rp_data_is_contiguous(data);
    rp_data bytes = RP_BYTES(packing ? rp_schedule_allocate(schedule, size) : rp_data_start(data), size);
    if (packing && comm->rank == root) rp_schedule_copy(schedule, data, bytes);
    plan_in_parts(schedule, &tree, bytes, root, choice, comm);
    if (packing && comm->rank != root) rp_schedule_copy(schedule, bytes, data);
}

int rp_bcast(rp_data data, int root, rp_comm *comm, rp_form form)
{
    if (rp_unlikely(comm->is_inter)) return rp_inter_bcast(data, root, comm, form);
    RP_TRY(rp_check_root(comm, root));
    RP_TRY(rp_data_check(data));
    int64_t size = rp_data_size(data);
    rp_choice choice = rp_choose(comm, RP_COLL_bcast, size, usual_choice(comm, size));
    rp_schedule *schedule = rp_schedule_new(comm, form);
    if (size && choice.algorithm != RP_bcast_basic_linear) plan(schedule, data, root, choice, comm);
    else if (size && comm->rank != root) rp_schedule_await(schedule, data, root);
    else
        for (int rank = 0; size && rank < comm->size; rank++)
            if (rank != root) rp_schedule_send(schedule, data, rank);
    return rp_schedule_launch(schedule, NULL);
}

void rp_plan_bcast(rp_schedule *schedule, rp_data data, int me, int size, const int *ranks)
{
    if (!rp_data_size(data)) return;
    rp_tree tree = rp_tree_of(schedule, (rp_shape){RP_KNOMIAL, USUAL_FAN, NULL}, (rp_branch){0, 0, size}, me, size);
    if (ranks && tree.parent >= 0) tree.parent = ranks[tree.parent];
    for (int i = 0; ranks && i < tree.count; i++) tree.children[i].head = ranks[tree.children[i].head];
    rp_plan_descent(schedule, &tree, data);
}
