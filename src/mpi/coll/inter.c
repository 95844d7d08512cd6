#include "mpi/coll/inter.h"

#include "mpi/coll/collective.h"

/* A schedule over both groups, and where each begins in it. */
typedef struct {
    rp_schedule *schedule;
    const rp_comm *comm;
    int local, remote;
} plan;

static plan begin(rp_comm *comm, rp_form form)
{
    bool first = rp_comm_comes_first(comm);
    return (plan){rp_schedule_new(rp_comm_both(comm), form), comm, first ? 0 : comm->peer_count,
                  first ? comm->size : 0};
}

/* From the leader to the rest of the local group. */
static void spread(plan work, rp_data data)
{
    RP_AUTO int *ranks = rp_alloc(work.comm->size * sizeof *ranks);
    for (int i = 0; i < work.comm->size; i++) ranks[i] = work.local + i;
    rp_schedule_wait(work.schedule);
    rp_plan_bcast(work.schedule, data, work.comm->rank, work.comm->size, ranks);
}

static int check_root(const rp_comm *comm, int root)
{
    return root == RP_ROOT || root == RP_PROC_NULL ? RP_SUCCESS : rp_check_root(comm, root);
}

int rp_inter_barrier(rp_comm *comm, rp_form form) { return rp_barrier(rp_comm_both(comm), form); }

int rp_inter_bcast(rp_data data, int root, rp_comm *comm, rp_form form)
{
    RP_TRY(check_root(comm, root));
    if (root != RP_PROC_NULL) RP_TRY(rp_data_check(data));
    plan work = begin(comm, form);
    if (root == RP_ROOT) rp_plan_send(work.schedule, data, work.remote);
    if (root >= 0 && !comm->rank) rp_plan_receive(work.schedule, data, work.remote + root);
    if (root >= 0) spread(work, data);
    return rp_schedule_launch(work.schedule, NULL);
}

int rp_inter_rooted(bool gathering, rp_data mine, const rp_blocks *all, int root, rp_comm *comm, rp_form form)
{
    RP_TRY(check_root(comm, root));
    if (root != RP_PROC_NULL) RP_TRY(root == RP_ROOT ? rp_blocks_check(all, comm->peer_count) : rp_data_check(mine));
    plan work = begin(comm, form);
    for (int rank = 0; root == RP_ROOT && rank < comm->peer_count; rank++)
        (gathering ? rp_plan_receive : rp_plan_send)(work.schedule, rp_block_of(all, rank), work.remote + rank);
    if (root >= 0) (gathering ? rp_plan_send : rp_plan_receive)(work.schedule, mine, work.remote + root);
    return rp_schedule_launch(work.schedule, NULL);
}

int rp_inter_exchange(const rp_blocks *out, bool same_for_all, const rp_blocks *in, rp_comm *comm, rp_form form)
{
    RP_TRY(rp_blocks_check(out, comm->peer_count));
    RP_TRY(rp_blocks_check(in, comm->peer_count));
    plan work = begin(comm, form);
    for (int i = 0; i < comm->peer_count; i++) {
        int rank = (comm->rank + i) % comm->peer_count;
        rp_plan_receive(work.schedule, rp_block_of(in, rank), work.remote + rank);
        rp_plan_send(work.schedule, rp_block_of(out, same_for_all ? 0 : rank), work.remote + rank);
    }
    return rp_schedule_launch(work.schedule, NULL);
}

/* From the highest remote rank down, so that each new value is the left operand. */
static void fold(plan work, rp_op *op, rp_data result)
{
    rp_data arriving = rp_schedule_scratch(work.schedule, result.count, result.type);
    for (int rank = work.comm->peer_count, last = rank - 1; rank-- && rp_data_size(result);) {
        rp_schedule_receive(work.schedule, rank == last ? result : arriving, work.remote + rank);
        rp_schedule_wait(work.schedule);
        if (rank < last) rp_schedule_reduce(work.schedule, op, arriving.base, result.base, result);
    }
}

int rp_inter_reduce(const void *input, rp_data result, rp_op *op, int root, rp_comm *comm, rp_form form)
{
    rp_data data = root == RP_ROOT ? result : RP_DATA(input, result.count, result.type);
    RP_TRY(check_root(comm, root));
    if (root != RP_PROC_NULL) RP_TRY(rp_data_check(data));
    if (root != RP_PROC_NULL) RP_TRY(rp_op_check(op, data.type));
    plan work = begin(comm, form);
    if (root == RP_ROOT) fold(work, op, data);
    if (root >= 0) rp_plan_send(work.schedule, data, work.remote + root);
    return rp_schedule_launch(work.schedule, NULL);
}

/* The leaders take turns: if both waited for their own sends to be taken, neither would get to take the other's. */
int rp_inter_allreduce(const void *input, rp_data result, const int64_t *starts, rp_op *op, rp_comm *comm, rp_form form)
{
    rp_data ours = RP_DATA(input, starts ? starts[comm->size] : result.count, result.type);
    RP_TRY(rp_data_check(ours));
    RP_TRY(rp_data_check(result));
    RP_TRY(rp_op_check(op, result.type));
    plan work = begin(comm, form);
    rp_data total = starts && !comm->rank ? rp_schedule_scratch(work.schedule, ours.count, ours.type) : result;
    if (comm->rank || rp_comm_comes_first(comm))
        rp_plan_send(work.schedule, ours, work.remote), rp_schedule_wait(work.schedule);
    if (!comm->rank) fold(work, op, total);
    if (!comm->rank && !rp_comm_comes_first(comm)) rp_plan_send(work.schedule, ours, work.remote);
    if (!starts) spread(work, result);
    else if (comm->rank) rp_plan_receive(work.schedule, result, work.local);
    else rp_schedule_copy(work.schedule, rp_data_slice(total, 0, result.count), result);
    for (int rank = 1; starts && !comm->rank && rank < comm->size; rank++)
        rp_plan_send(work.schedule, rp_data_slice(total, starts[rank], starts[rank + 1] - starts[rank]),
                     work.local + rank);
    return rp_schedule_launch(work.schedule, NULL);
}
