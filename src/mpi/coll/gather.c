/* Gather and scatter, each of which is the other backwards. */
#include "mpi/coll/collective.h"

#include "mpi/coll/image.h"
#include "mpi/coll/inter.h"
#include "mpi/coll/tuning.h"

enum { SHORT_BLOCK = 1024, FEW_RANKS = 16, FAN = 8 };

_Static_assert((int)RP_gather_binomial == RP_scatter_binomial && (int)RP_gather_two_level == RP_scatter_two_level,
               "they share their code");

static void plan_direct(rp_schedule *schedule, bool gathering, rp_data mine, const rp_blocks *all, int root,
                        const rp_comm *comm)
{
    if (comm->rank != root) return (gathering ? rp_plan_send : rp_plan_receive)(schedule, mine, root);
    for (int rank = 0; rank < comm->size; rank++)
        if (rank != root) (gathering ? rp_plan_receive : rp_plan_send)(schedule, rp_block_of(all, rank), rank);
    rp_data own = rp_block_of(all, root);
    if (mine.base != RP_IN_PLACE) rp_schedule_copy(schedule, gathering ? mine : own, gathering ? own : mine);
}

static void plan_tree(rp_schedule *schedule, bool gathering, rp_data mine, const rp_blocks *all, const rp_tree *tree,
                      const rp_comm *comm)
{
    bool is_root = tree->parent < 0, in_place = mine.base == RP_IN_PLACE;
    if (!is_root && !tree->count) return (gathering ? rp_plan_send : rp_plan_receive)(schedule, mine, tree->parent);
    rp_image image =
        is_root ? rp_image_of(schedule, all, comm->size) : rp_image_for(schedule, rp_data_size(mine), tree->own);
    rp_data own = rp_image_part(&image, comm->rank, comm->rank + 1);
    if (gathering) {
        if (!in_place || image.is_copy) rp_schedule_copy(schedule, in_place ? rp_block_of(all, comm->rank) : mine, own);
        rp_plan_gathering(schedule, &image, tree);
    }
    if (is_root) rp_plan_imaging(schedule, &image, all, comm->size, !gathering);
    if (gathering) return;
    rp_plan_scattering(schedule, &image, tree);
    if (!in_place) rp_schedule_copy(schedule, own, mine);
}

/* Only the root knows the sizes of varying blocks, so those always go directly. */
static int rooted(bool gathering, rp_data mine, const rp_blocks *all, int root, rp_comm *comm, rp_form form)
{
    if (rp_unlikely(comm->is_inter)) return rp_inter_rooted(gathering, mine, all, root, comm, form);
    RP_TRY(rp_check_root(comm, root));
    RP_TRY(comm->rank == root ? rp_check_own_block(mine, all, comm) : rp_data_check(mine));
    int64_t block = all->varying ? 0 : rp_data_size(comm->rank == root ? all->data : mine);
    int algorithm = block <= SHORT_BLOCK && comm->size > FEW_RANKS ? RP_gather_two_level : RP_gather_basic_linear;
    if (block)
        algorithm = rp_choose(comm, gathering ? RP_COLL_gather : RP_COLL_scatter, block * comm->size, RP_USE(algorithm))
                        .algorithm;
    rp_schedule *schedule = rp_schedule_new(comm, form);
    if (block && (algorithm == RP_gather_binomial || algorithm == RP_gather_two_level)) {
        rp_tree tree = rp_tree_over(
            schedule, algorithm == RP_gather_binomial ? RP_BINOMIAL : rp_two_level_shape(comm, FAN), root, comm);
        plan_tree(schedule, gathering, mine, all, &tree, comm);
    } else {
        plan_direct(schedule, gathering, mine, all, root, comm);
    }
    return rp_schedule_launch(schedule, NULL);
}

int rp_gather(rp_data mine, const rp_blocks *all, int root, rp_comm *comm, rp_form form)
{
    return rooted(true, mine, all, root, comm, form);
}

int rp_scatter(const rp_blocks *all, rp_data mine, int root, rp_comm *comm, rp_form form)
{
    return rooted(false, mine, all, root, comm, form);
}
