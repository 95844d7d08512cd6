#include "mpi/coll/collective.h"

#include "mpi/coll/inter.h"
#include "mpi/coll/team.h"
#include "mpi/coll/tree.h"
#include "mpi/coll/tuning.h"

#define NOTHING RP_BYTES(NULL, 0)

static void plan_arrival(rp_schedule *schedule, const rp_tree *tree)
{
    for (int i = tree->count; i--;) rp_schedule_receive(schedule, NOTHING, tree->children[i].head);
    rp_schedule_wait(schedule);
    if (tree->parent >= 0) rp_schedule_send(schedule, NOTHING, tree->parent);
}

/* With a power of two of units, partners answer each other, as in recursive doubling. */
static inline void plan_dissemination(rp_schedule *schedule, rp_units units)
{
    bool doubling = !rp_team_of(units.count).extra;
    for (int distance = 1; distance < units.count; distance *= 2) {
        int to = doubling ? units.own ^ distance : rp_wrap(units.own + distance, units.count);
        rp_schedule_send(schedule, NOTHING, rp_leader_of(units, to));
        rp_schedule_await(schedule, NOTHING,
                          rp_leader_of(units, doubling ? to : rp_wrap(units.own - distance, units.count)));
    }
}

static void plan_through_tree(rp_schedule *schedule, int algorithm, const rp_comm *comm)
{
    bool by_hosts = algorithm == RP_barrier_two_level;
    rp_shape shape = algorithm == RP_barrier_linear ? RP_FLAT
                     : algorithm == RP_barrier_tree ? RP_BINOMIAL
                                                    : (rp_shape){RP_CHAINS, 1, NULL};
    rp_tree tree =
        by_hosts ? rp_tree_within(schedule, rp_hosts_as_units(comm), comm) : rp_tree_over(schedule, shape, 0, comm);
    plan_arrival(schedule, &tree);
    if (by_hosts && tree.parent < 0) plan_dissemination(schedule, rp_hosts_as_units(comm));
    rp_plan_descent(schedule, &tree, NOTHING);
}

static void plan_direct(rp_schedule *schedule, const rp_comm *comm)
{
    for (int distance = 1; distance < comm->size; distance++) {
        rp_schedule_send(schedule, NOTHING, rp_wrap(comm->rank + distance, comm->size));
        rp_schedule_receive(schedule, NOTHING, rp_wrap(comm->rank - distance, comm->size));
    }
}

static inline int usual_algorithm(const rp_comm *comm)
{
    if (!rp_wants_leaders(comm)) return RP_barrier_bruck;
    return rp_is_small_crowd(comm, 8)    ? RP_barrier_two_proc
           : rp_is_crowded_network(comm) ? RP_barrier_tree
                                         : RP_barrier_two_level;
}

int rp_barrier(rp_comm *comm, rp_form form)
{
    if (rp_unlikely(comm->is_inter)) return rp_inter_barrier(comm, form);
    RP_TRY(rp_layout_review(comm, form));
    int algorithm = rp_choose(comm, RP_COLL_barrier, 0, RP_USE(usual_algorithm(comm))).algorithm;
    rp_schedule *schedule = rp_schedule_new(comm, form);
    if (algorithm == RP_barrier_bruck || algorithm == RP_barrier_recursive_doubling)
        plan_dissemination(schedule, rp_ranks_as_units(comm));
    else if (algorithm == RP_barrier_two_proc) plan_direct(schedule, comm);
    else plan_through_tree(schedule, algorithm, comm);
    return rp_schedule_launch(schedule, NULL);
}
