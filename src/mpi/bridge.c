#include "mpi/bridge.h"

#include "mpi/coll/collective.h"
#include "mpi/comm_create.h"
#include "mpi/pt2pt.h"

typedef struct {
    uint64_t context;
    int size, error;
} greeting;

static int trade(const rp_crossing *crossing, rp_data ours, rp_data theirs)
{
    rp_schedule *schedule = rp_schedule_new_on(crossing->comm, RP_CHANNEL_BRIDGE, crossing->tag, RP_FORM_BLOCKING);
    rp_schedule_send(schedule, ours, crossing->rank);
    rp_schedule_receive(schedule, theirs, crossing->rank);
    return rp_schedule_launch(schedule, NULL);
}

static int lead(const rp_comm *local, rp_crossing crossing, greeting *theirs, int **members)
{
    greeting ours = {rp_context_new(), local->size, RP_SUCCESS};
    RP_AUTO int *own = rp_alloc(local->size * sizeof *own);
    for (int i = 0; i < local->size; i++) own[i] = rp_group_member(local->group, i);
    RP_TRY(crossing.error);
    RP_TRY(trade(&crossing, RP_BYTES(&ours, sizeof ours), RP_BYTES(theirs, sizeof *theirs)));
    theirs->context = RP_MAX(theirs->context, ours.context);
    *members = rp_zalloc(theirs->size, sizeof **members);
    return trade(&crossing, RP_BYTES(own, local->size * sizeof *own),
                 RP_BYTES(*members, theirs->size * sizeof **members));
}

int rp_bridge(rp_comm *local, int leader, rp_crossing crossing, rp_comm **made)
{
    RP_TRY(rp_comm_check_kind(local, false));
    RP_TRY(rp_comm_check_rank(local, leader, RP_ERR_RANK, "leader"));
    greeting theirs = {0};
    RP_AUTO int *members = NULL;
    int error = local->rank == leader ? lead(local, crossing, &theirs, &members) : RP_SUCCESS;
    theirs.error = error;
    RP_TRY(rp_bcast(RP_BYTES(&theirs, sizeof theirs), leader, local, RP_FORM_BLOCKING));
    if (theirs.error) return error ? error : rp_error(theirs.error, "the call has failed at rank %d", leader);
    if (!members) members = rp_zalloc(theirs.size, sizeof *members);
    RP_TRY(rp_bcast(RP_BYTES(members, theirs.size * sizeof *members), leader, local, RP_FORM_BLOCKING));
    for (int i = 0; i < theirs.size; i++)
        if (rp_group_rank_of(local->group, members[i]) != RP_UNDEFINED)
            return rp_error(RP_ERR_COMM, "the two groups have a member in common");
    *made = rp_comm_new(rp_retain(local->group), theirs.context, local);
    rp_comm_set_remote(*made, rp_group_of(members, theirs.size));
    return RP_SUCCESS;
}

int rp_intercomm_create(rp_comm *local, int leader, rp_comm *peer, int remote_leader, int tag, rp_comm **made)
{
    rp_crossing crossing = {RP_SUCCESS, peer, remote_leader, tag};
    if (local->rank == leader && !peer)
        crossing.error = rp_error(RP_ERR_COMM, "the leader's peer communicator is not valid");
    else if (local->rank == leader && !(crossing.error = rp_check_tag(tag)))
        crossing.error = rp_comm_check_rank(peer, remote_leader, RP_ERR_RANK, "remote leader");
    return rp_bridge(local, leader, crossing, made);
}

int rp_intercomm_create_from_groups(rp_group *local, int leader, rp_group *remote, int remote_leader, const char *tag,
                                    const rp_info *info, rp_errhandler *handler, rp_comm **made)
{
    rp_comm *own = NULL;
    *made = NULL;
    if (!local->size || !remote->size) return RP_SUCCESS;
    if (remote_leader < 0 || remote_leader >= remote->size)
        return rp_error(RP_ERR_RANK, "the remote leader is not in its group");
    RP_TRY(rp_comm_create_from_group(local, tag, NULL, handler, &own));
    if (!own) return rp_error(RP_ERR_GROUP, "this process is not in the local group");
    int error = rp_bridge(own, leader,
                          (rp_crossing){0, &rp_comm_job, rp_group_member(remote, remote_leader), rp_tag_of(tag)}, made);
    rp_comm_release(own);
    return error ? error : rp_hints_set(&(*made)->hints, info, RP_COMM_HINTS);
}
