/* Groups: ordered sets of world ranks, which are those of the whole job, spawned ones too. One whose ranks are evenly
 * spaced takes constant memory. */
#ifndef RP_MPI_GROUP_H
#define RP_MPI_GROUP_H

#include "mpi/object.h"

typedef struct {
    rp_object object;
    int size, rank;             /* ours, or RP_UNDEFINED */
    int first, step;            /* the members, if `members` is NULL */
    struct rp_session *session; /* that it has come from, or NULL */
    int *members;
    int *sorted; /* the group's ranks in the order of their world ranks, made on first use */
} rp_group;

/* Each returns a reference. */
rp_group *rp_group_strided(int first, int step, int size);
rp_group *rp_group_of_world(void); /* the ranks that were started together with this one */
rp_group *rp_group_of(const int *world_ranks, int size);

int rp_group_release(rp_group *group);

static inline int rp_group_member(const rp_group *group, int rank)
{
    return group->members ? group->members[rank] : group->first + rank * group->step;
}

/* The rank in the group of a world rank, or RP_UNDEFINED. */
int rp_group_rank_of(rp_group *group, int world_rank);

int rp_group_translate(const rp_group *from, int count, const int *ranks, rp_group *to, int *translated);
int rp_group_compare(rp_group *a, rp_group *b, int *result);

typedef enum { RP_UNION, RP_INTERSECTION, RP_DIFFERENCE } rp_set_operation;
int rp_group_combine(rp_group *a, rp_group *b, rp_set_operation operation, rp_group **made);

/* The group of the given ranks, or of all the others. */
int rp_group_select(const rp_group *group, int count, const int *ranks, bool including, rp_group **made);
int rp_group_select_ranges(const rp_group *group, int count, int ranges[][3], bool including, rp_group **made);

#endif
