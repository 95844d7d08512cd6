#include "mpi/coll/collective.h"

#include "mpi/coll/image.h"
#include "mpi/coll/inter.h"
#include "mpi/coll/team.h"
#include "mpi/coll/tuning.h"

enum { SHORT_TOTAL = 16 << 10, LONG_BLOCK = 32 << 10, FEW_RANKS = 4, DIRECT_RANKS = 32 };

static int usual_algorithm(const rp_comm *comm, int64_t total)
{
    if (rp_is_small_crowd(comm, 16)) return RP_allgather_direct_messaging;
    if (total <= SHORT_TOTAL && (comm->size > FEW_RANKS || !rp_is_crowded_network(comm)) && rp_wants_leaders(comm))
        return RP_allgather_two_level;
    if (comm->size <= (rp_spans_hosts(comm) ? 2 : FEW_RANKS)) return RP_allgather_direct_messaging;
    if (total / comm->size < LONG_BLOCK) return RP_allgather_bruck;
    return comm->size <= DIRECT_RANKS && !rp_spans_hosts(comm) ? RP_allgather_direct_messaging : RP_allgather_ring;
}

/* Allgatherv has the same algorithms under other numbers. */
static int choose(rp_comm *comm, int64_t total, bool varying)
{
    static const int plain[] = {[RP_allgatherv_default] = RP_allgather_linear,
                                RP_allgather_bruck,
                                RP_allgather_ring,
                                RP_allgather_neighbor,
                                RP_allgather_direct_messaging,
                                RP_allgather_sparbit,
                                RP_allgather_two_level};
    int usual = usual_algorithm(comm, total), number = 0;
    if (!comm->tuning) return usual;
    if (!varying) return rp_choose(comm, RP_COLL_allgather, total, RP_USE(usual)).algorithm;
    while (plain[number] != usual) number++;
    return plain[rp_choose(comm, RP_COLL_allgatherv, total, RP_USE(number)).algorithm];
}

static inline void plan_direct(rp_schedule *schedule, rp_data mine, const rp_blocks *all, const rp_comm *comm)
{
    for (int distance = 1; distance < comm->size; distance++)
        rp_plan_send(schedule, mine, rp_wrap(comm->rank + distance, comm->size));
    rp_plan_arrivals(schedule, mine, all, 1, comm->size, comm);
}

static void plan_in_image(rp_schedule *schedule, int algorithm, rp_data mine, const rp_blocks *all, const rp_comm *comm)
{
    rp_image image = rp_image_of(schedule, all, comm->size);
    rp_data own = rp_image_part(&image, comm->rank, comm->rank + 1);
    if (image.is_copy || mine.base != rp_block_of(all, comm->rank).base) rp_schedule_copy(schedule, mine, own);
    if (algorithm == RP_allgather_linear || algorithm == RP_allgather_two_level) {
        rp_tree tree =
            rp_tree_over(schedule, algorithm == RP_allgather_linear ? RP_FLAT : rp_two_level_shape(comm, 8), 0, comm);
        rp_plan_gathering(schedule, &image, &tree);
        rp_schedule_wait(schedule);
        rp_plan_descent(schedule, &tree, rp_image_part(&image, 0, comm->size));
    } else {
        (algorithm == RP_allgather_ring || algorithm == RP_allgather_neighbor ? rp_plan_ring : rp_plan_bruck)(
            schedule, &image, -1, comm);
    }
    rp_plan_imaging(schedule, &image, all, comm->size, false);
}

int rp_allgather(rp_data mine, const rp_blocks *all, rp_comm *comm, rp_form form)
{
    if (rp_unlikely(comm->is_inter)) return rp_inter_exchange(&(rp_blocks){.data = mine}, true, all, comm, form);
    RP_TRY(rp_check_own_block(mine, all, comm));
    int64_t total = rp_data_size(all->data) * comm->size;
    if (total) RP_TRY(rp_layout_review(comm, form));
    for (int rank = 0; all->varying && rank < comm->size; rank++) total += rp_data_size(rp_block_of(all, rank));
    int algorithm = choose(comm, total, all->varying);
    rp_schedule *schedule = rp_schedule_new(comm, form);
    if (mine.base == RP_IN_PLACE) mine = rp_block_of(all, comm->rank);
    if (algorithm == RP_allgather_direct_messaging || algorithm == RP_allgather_two_proc)
        plan_direct(schedule, mine, all, comm);
    else if (total) plan_in_image(schedule, algorithm, mine, all, comm);
    return rp_schedule_launch(schedule, NULL);
}
