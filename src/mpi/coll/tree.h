/* Trees over ranks, in which every subtree is a range of consecutive ranks. */
#ifndef RP_MPI_COLL_TREE_H
#define RP_MPI_COLL_TREE_H

#include "mpi/coll/layout.h"
#include "mpi/schedule.h"

typedef struct {
    enum {
        RP_KNOMIAL, /* the range is cut into `fan` parts, and the head's own part again and again */
        RP_KARY,    /* each rank has `fan` children */
        RP_CHAINS,  /* the root has that many, and the others one */
    } kind;
    int fan;
    const rp_layout *hosts; /* a k-nomial tree is first cut between these, unless it is NULL */
} rp_shape;

#define RP_FLAT ((rp_shape){RP_KNOMIAL, INT32_MAX, NULL})
#define RP_BINOMIAL ((rp_shape){RP_KNOMIAL, 2, NULL})

/* Where ranks share processors, each level of a tree waits for the scheduler, so there is just one in a host. */
static inline rp_shape rp_two_level_shape(const rp_comm *comm, int fan)
{
    return (rp_shape){RP_KNOMIAL, rp_is_crowded(comm) ? 64 : fan, comm->layout};
}

/* The ranks from `low` to before `high`, of which `head` is at the top. */
typedef struct {
    int head, low, high;
} rp_branch;

/* One rank's view. */
typedef struct {
    int parent; /* or -1 */
    rp_branch own;
    rp_branch *children; /* the farthest first; they live as long as the schedule */
    int count;
} rp_tree;

/* `whole` lies within `size` ranks, and holds `rank`. */
rp_tree rp_tree_of(rp_schedule *schedule, rp_shape shape, rp_branch whole, int rank, int size);

static inline rp_tree rp_tree_over(rp_schedule *schedule, rp_shape shape, int root, const rp_comm *comm)
{
    return rp_tree_of(schedule, shape, (rp_branch){root, 0, comm->size}, comm->rank, comm->size);
}

/* The hosts of a communicator as units of a collective. Without a layout, each rank is one. */
typedef struct {
    int count, own;
    const int *starts;
} rp_units;

static inline rp_units rp_ranks_as_units(const rp_comm *comm) { return (rp_units){comm->size, comm->rank, NULL}; }

static inline rp_units rp_hosts_as_units(const rp_comm *comm)
{
    return comm->layout ? (rp_units){comm->layout->count, comm->layout->own, comm->layout->starts}
                        : rp_ranks_as_units(comm);
}

/* The rank that leads a unit. One past the last unit has the number of ranks. */
static inline int rp_leader_of(rp_units units, int unit) { return units.starts ? units.starts[unit] : unit; }

/* The tree of this rank's unit. */
static inline rp_tree rp_tree_within(rp_schedule *schedule, rp_units units, const rp_comm *comm)
{
    int leader = rp_leader_of(units, units.own);
    return rp_tree_of(schedule, rp_two_level_shape(comm, 4),
                      (rp_branch){leader, leader, rp_leader_of(units, units.own + 1)}, comm->rank, comm->size);
}

/* Passes data from the parent on to the children. An empty message counts too. */
void rp_plan_descent(rp_schedule *schedule, const rp_tree *tree, rp_data data);

#endif
