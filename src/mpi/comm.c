#include "mpi/comm.h"

#include "mpi/coll/layout.h"
#include "mpi/coll/tuning.h"
#include "runtime/client.h"

/* A communicator that is used only a few times is not worth a survey, unless rules may ask about its hosts. */
enum { CALLS_BEFORE_SURVEY = 4 };

rp_comm rp_comm_world = {.errhandler = &rp_errors_are_fatal}, rp_comm_self = {.errhandler = &rp_errors_are_fatal};

rp_comm rp_comm_job = {.errhandler = &rp_errors_are_fatal, .is_hidden = true}, *rp_comm_parent;

static _Thread_local rp_comm *blamed;

static void set_group(rp_comm *comm, rp_group *group)
{
    comm->group = comm->peers = group;
    comm->rank = group->rank;
    comm->size = comm->peer_count = group->size;
    comm->tuning = rp_tuning_new();
    comm->calls_to_survey = comm->tuning ? 1 : CALLS_BEFORE_SURVEY;
}

static void predefine(rp_comm *comm, int id, const char *name, rp_group *group)
{
    rp_object_predefine(&comm->holder.object, RP_KIND_COMM, id);
    rp_name_set(&comm->holder, name);
    set_group(comm, group);
}

void rp_comms_open(void)
{
    predefine(&rp_comm_world, RP_ID_COMM_WORLD, "MPI_COMM_WORLD", rp_group_of_world());
    predefine(&rp_comm_self, RP_ID_COMM_SELF, "MPI_COMM_SELF", rp_group_strided(rp_client_rank(), 1, 1));
    rp_comm_self.context = rp_context_new();
}

void rp_comms_close(void) { rp_object_withdraw(RP_ID_COMM_WORLD), rp_object_withdraw(RP_ID_COMM_SELF); }

void rp_comm_open_job(void)
{
    rp_comm_job.context = (uint64_t)2 * RP_CHANNELS;
    set_group(&rp_comm_job, rp_group_strided(0, 1, 1 << RP_RANK_BITS));
}

uint64_t rp_context_new(void)
{
    static uint64_t made;
    return (++made << RP_RANK_BITS | rp_client_rank()) * 2 * RP_CHANNELS;
}

rp_comm *rp_comm_new(rp_group *group, uint64_t context, const rp_comm *parent)
{
    rp_comm *comm = rp_alloc(sizeof *comm);
    *comm = (rp_comm){.context = context, .errhandler = rp_retain(parent->errhandler), .session = parent->session};
    rp_object_register(&comm->holder.object, RP_KIND_COMM);
    set_group(comm, group);
    return comm;
}

void rp_comm_set_remote(rp_comm *comm, rp_group *remote)
{
    comm->peers = remote;
    comm->peer_count = remote->size;
    comm->is_inter = true;
}

/* It is made on first use, when even a duplicate has its context. */
rp_comm *rp_comm_both(rp_comm *comm)
{
    if (!comm->is_inter) return comm;
    if (comm->both) return comm->both;
    rp_group *all;
    bool first = rp_comm_comes_first(comm);
    rp_group_combine(first ? comm->group : comm->peers, first ? comm->peers : comm->group, RP_UNION, &all);
    comm->both = rp_comm_new(all, comm->context + RP_CHANNELS, comm);
    comm->both->owner = comm;
    return comm->both;
}

static void release_topology(rp_topology *topology)
{
    if (!topology || --topology->references) return;
    free(topology->sources), free(topology->destinations), free(topology->source_weights),
        free(topology->destination_weights);
    free(topology->axes), free(topology->index), free(topology->edges), free(topology);
}

void rp_comm_destroy(rp_comm *comm)
{
    if (comm->both) comm->both->owner = NULL, rp_comm_release(comm->both);
    if (comm->is_inter) rp_group_release(comm->peers);
    rp_group_release(comm->group);
    rp_errhandler_release(comm->errhandler);
    release_topology(comm->topology);
    rp_info_free(comm->hints);
    rp_layout_release(comm->layout);
    free(comm->tuning);
    free(comm->pairings);
    free(comm->holder.name);
    free(comm); /* NOLINT(clang-analyzer-unix.Malloc): a predefined one never loses its last reference */
}

int rp_comm_compare(rp_comm *a, rp_comm *b, int *result)
{
    int remote = RP_UNEQUAL;
    rp_group_compare(a->group, b->group, result);
    if (a->is_inter == b->is_inter) rp_group_compare(a->peers, b->peers, &remote);
    *result = RP_MAX(*result, remote);
    if (a != b && *result == RP_IDENT) *result = RP_CONGRUENT;
    return RP_SUCCESS;
}

/* Those that the program has never seen belong to some other object, which the call names. */
void rp_comm_blame(rp_comm *comm)
{
    if (comm->owner) comm = comm->owner;
    if (!blamed && !comm->is_hidden) blamed = rp_retain(comm);
}

bool rp_comm_is_blamed(void) { return blamed; }

void rp_comm_forget_blame(void)
{
    if (blamed) rp_comm_release(blamed);
    blamed = NULL;
}

void rp_comm_raise(rp_comm *comm, int code)
{
    /* Errors without a communicator belong to MPI_COMM_SELF since MPI 4.0, and to MPI_COMM_WORLD before it.
     * Programs of both ages get the handler that they set. */
    if (!comm) comm = rp_comm_self.errhandler == &rp_errors_are_fatal ? &rp_comm_world : &rp_comm_self;
    comm = blamed ? blamed : rp_retain(comm);
    blamed = NULL;
    rp_errhandler_call(comm->errhandler, &comm->holder.object, code);
    rp_comm_release(comm);
}
