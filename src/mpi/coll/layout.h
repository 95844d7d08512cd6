/* Where a communicator's ranks lived when they last compared notes. They do that at the same point of their sequence
 * of collectives, so all choose the same algorithm whenever a restart comes. A layout that is out of date costs only
 * time, since any two ranks can exchange messages. */
#ifndef RP_MPI_COLL_LAYOUT_H
#define RP_MPI_COLL_LAYOUT_H

#include "mpi/request.h"
#include "util/rules.h"

/* It never changes, so duplicates share it. */
typedef struct rp_layout {
    int references;
    int place;    /* what this rank told the others */
    bool crowded; /* on some host, ranks outnumber the processors */
    rp_spread spread;
    int count, own; /* of the runs of consecutive ranks on one host; and which is ours */
    int starts[];   /* the first rank of each, and then the size */
} rp_layout;

/* Collective and blocking. */
int rp_layout_survey(rp_comm *comm);

/* For a collective that makes every rank wait for all, and so can take a survey unnoticed now and then. */
static inline int rp_layout_review(rp_comm *comm, rp_form form)
{
    return rp_unlikely(form.kind == RP_BLOCKING && !--comm->calls_to_survey) ? rp_layout_survey(comm) : RP_SUCCESS;
}

static inline void rp_layout_release(rp_layout *layout)
{
    if (layout && !--layout->references) free(layout);
}

static inline bool rp_is_crowded(const rp_comm *comm) { return comm->layout && comm->layout->crowded; }
static inline bool rp_spans_hosts(const rp_comm *comm) { return comm->layout && comm->layout->count > 1; }

/* Ranks that share processors lose most time waiting for their turn, so a few do best to tell each other directly. */
static inline bool rp_is_small_crowd(const rp_comm *comm, int most)
{
    return comm->size <= most && rp_is_crowded(comm) && !rp_spans_hosts(comm);
}

/* There, a message over the network costs more than a turn, so the fewest messages win. */
static inline bool rp_is_crowded_network(const rp_comm *comm) { return rp_is_crowded(comm) && comm->layout->count > 2; }

/* Whether short data had better go through one leader on each host. */
static inline bool rp_wants_leaders(const rp_comm *comm)
{
    return comm->size > 2 && (rp_is_crowded(comm) || (rp_spans_hosts(comm) && comm->layout->count < comm->size));
}

#endif
