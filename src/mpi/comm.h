/* Communicators as objects. Making new ones takes communication, and is in comm_create.h. */
#ifndef RP_MPI_COMM_H
#define RP_MPI_COMM_H

#include "mpi/attribute.h"
#include "mpi/errhandler.h"
#include "mpi/error.h"
#include "mpi/group.h"
#include "mpi/info.h"

/* A communicator's context is a multiple of twice RP_CHANNELS. Adding a channel keeps kinds of traffic apart. */
enum {
    RP_CHANNEL_PROGRAM,
    RP_CHANNEL_COLLECTIVE,
    RP_CHANNEL_PERSISTENT,
    RP_CHANNEL_GROUP,
    RP_CHANNEL_BRIDGE,
    RP_CHANNEL_PARTITIONED,
    RP_CHANNEL_KNOCK,
    RP_CHANNELS = 8
};

/* One has no default, because its name is too long for a key in Open MPI's ABI. */
#define RP_COMM_HINTS                                                                                                  \
    RP_MEMORY_KINDS "mpi_assert_no_any_tag=false\nmpi_assert_no_any_source=false\nmpi_assert_exact_length=false\n"     \
                    "mpi_assert_allow_overtaking=false\nmpi_assert_strict_persistent_collective_ordering\n"            \
                    "mpi_assert_memory_alloc_kinds\nmpi_hw_resource_type"

enum { RP_RANK_BITS = 24, RP_TAG_LIMIT = INT32_MAX };

typedef struct {
    int size, periodic;
} rp_axis;

/* It never changes, so duplicates share it. */
typedef struct {
    int references;
    int kind;                    /* RP_CART, RP_GRAPH or RP_DIST_GRAPH */
    int *sources, *destinations; /* this rank's neighbours, */
    int source_count, destination_count;
    int *source_weights, *destination_weights; /* or NULL */
    rp_axis *axes;
    int dimensions;
    int *index, *edges; /* of a whole graph, as the program gave it */
} rp_topology;

typedef struct rp_comm {
    rp_holder holder;
    int rank, size;
    rp_group *group;
    rp_group *peers; /* those that messages go to: `group`, or an intercommunicator's remote one */
    int peer_count;
    bool is_inter;
    bool is_hidden; /* the library has made it for itself */
    uint64_t context;
    uint32_t started[RP_CHANNELS]; /* how many collectives have used each channel */
    uint32_t calls_to_survey;      /* see coll/layout.h */
    rp_errhandler *errhandler;

    /* Each of these may be NULL. */
    struct rp_layout *layout;
    struct rp_tuning *tuning;
    rp_topology *topology;
    rp_info *hints;
    struct rp_comm *both, *owner; /* see rp_comm_both; and for that one, the intercommunicator */
    struct rp_buffer *buffer;
    struct rp_session *session;
    struct rp_pairing *pairings; /* of partitioned operations */
    int pairing_count;
} rp_comm;

/* The job's has every rank that there is or will be, for making communicators from nothing. */
extern rp_comm rp_comm_world, rp_comm_self, rp_comm_job;
extern rp_comm *rp_comm_parent;

/* MPI_COMM_WORLD and MPI_COMM_SELF are valid handles only between these two calls, so no other call needs a check. */
void rp_comms_open(void);
void rp_comms_close(void);

/* Before any other is used. */
void rp_comm_open_job(void);

/* A context that no other call in the job returns. One member makes it and tells the others. */
uint64_t rp_context_new(void);

/* Takes over a reference to the group, which must hold this rank. */
rp_comm *rp_comm_new(rp_group *group, uint64_t context, const rp_comm *parent);

/* Makes it an intercommunicator, and takes over a reference to the remote group. */
void rp_comm_set_remote(rp_comm *comm, rp_group *remote);

/* An intracommunicator of all the ranks of a communicator, which for that kind is itself. Of the two groups of the
 * other kind, that with the lower leader comes first. */
rp_comm *rp_comm_both(rp_comm *comm);

static inline bool rp_comm_comes_first(const rp_comm *comm)
{
    return rp_group_member(comm->group, 0) <= rp_group_member(comm->peers, 0);
}

static inline int rp_comm_check_kind(const rp_comm *comm, bool inter)
{
    if (rp_likely(comm->is_inter == inter)) return RP_SUCCESS;
    return rp_error(RP_ERR_COMM, "this needs an %scommunicator", inter ? "inter" : "intra");
}

void rp_comm_destroy(rp_comm *comm);

RP_INLINE void rp_comm_release(rp_comm *comm)
{
    if (rp_unreference(&comm->holder.object)) rp_comm_destroy(comm);
}

int rp_comm_compare(rp_comm *a, rp_comm *b, int *result);

RP_INLINE int rp_comm_check_rank(const rp_comm *comm, int rank, int class, const char *role)
{
    if (rp_likely((unsigned)rank < (unsigned)comm->peer_count)) return RP_SUCCESS;
    if (rank < 0) return rp_error(class, "the %s is negative, but must be from 0 to %d", role, comm->peer_count - 1);
    return rp_error(class, "the %s is %d, but must be from 0 to %d", role, rank, comm->peer_count - 1);
}

/* Names the communicator whose handler gets this thread's current error, where the arguments do not. */
void rp_comm_blame(rp_comm *comm);

/* Whether one has been named. */
bool rp_comm_is_blamed(void);
void rp_comm_forget_blame(void);

/* Gives a failed call's error to the right handler. `comm` may be NULL. */
void rp_comm_raise(rp_comm *comm, int code);

#endif
