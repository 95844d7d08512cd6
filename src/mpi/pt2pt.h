/* Point-to-point calls. Their short paths are inline, so that each MPI function gets only the branches it needs. */
#ifndef RP_MPI_PT2PT_H
#define RP_MPI_PT2PT_H

#include "mpi/inbox.h"
#include "mpi/outbox.h"
#include "mpi/progress.h"

/* A ready send is a standard one. */
typedef enum { RP_STANDARD, RP_SYNCHRONOUS, RP_BUFFERED } rp_send_mode;

extern const rp_request_class rp_send_class, rp_receive_class;

/* Set up a request of the matching class, on any of a communicator's channels. Its data is set apart. */
RP_INLINE void rp_address_send(rp_request *send, const rp_comm *comm, int channel, int destination, int tag)
{
    send->posted.entry.key = (rp_key){comm->context + channel, comm->rank, tag};
    send->peer = destination == RP_PROC_NULL ? RP_PROC_NULL : rp_group_member(comm->peers, destination);
    send->synchronous = send->attentive = false;
}

RP_INLINE void rp_address_receive(rp_request *receive, const rp_comm *comm, int channel, int source, int tag)
{
    receive->posted.entry.key = (rp_key){comm->context + channel, source, tag};
    receive->peer = source;
}

RP_INLINE int rp_check_tag(int tag)
{
    return rp_likely(tag >= 0) ? RP_SUCCESS
                               : rp_error(RP_ERR_TAG, "the tag is negative, but must be from 0 to MPI_TAG_UB");
}

RP_INLINE int rp_check_source(int source, int tag, const rp_comm *comm)
{
    if (source != RP_ANY_SOURCE && source != RP_PROC_NULL)
        RP_TRY(rp_comm_check_rank(comm, source, RP_ERR_RANK, "source"));
    return tag == RP_ANY_TAG ? RP_SUCCESS : rp_check_tag(tag);
}

/* A buffer for MPI_PROC_NULL is never touched, so it may be null. */
RP_INLINE int rp_check_buffer(rp_data data, int peer)
{
    if (rp_unlikely(peer == RP_PROC_NULL)) data.count = RP_MIN(data.count, 0);
    return rp_data_check(data);
}

RP_INLINE int rp_check_send(rp_data data, int destination, int tag, const rp_comm *comm)
{
    RP_TRY(rp_check_buffer(data, destination));
    if (destination != RP_PROC_NULL) RP_TRY(rp_comm_check_rank(comm, destination, RP_ERR_RANK, "destination"));
    return rp_check_tag(tag);
}

RP_INLINE int rp_check_receive(rp_data data, int source, int tag, const rp_comm *comm)
{
    RP_TRY(rp_check_buffer(data, source));
    return rp_check_source(source, tag, comm);
}

/* Sends a contiguous buffer at once, if it is short and nothing is in its way. */
RP_INLINE bool rp_send_at_once(rp_data data, int destination, int tag, const rp_comm *comm, int channel)
{
    return rp_likely(destination != RP_PROC_NULL && rp_data_is_contiguous(data)) &&
           rp_outbox_try(rp_group_member(comm->peers, destination),
                         rp_envelope_of(RP_FRAME_EAGER, (rp_key){comm->context + channel, comm->rank, tag}),
                         rp_data_start(data), rp_data_size(data));
}

int rp_send_with_request(const rp_data *data, int destination, int tag, rp_comm *comm, rp_send_mode mode, rp_form form);

RP_INLINE int rp_send(rp_data data, int destination, int tag, rp_comm *comm, rp_send_mode mode, rp_form form)
{
    RP_TRY(rp_check_send(data, destination, tag, comm));
    if (mode != RP_STANDARD || form.kind == RP_PERSISTENT ||
        rp_unlikely(!rp_send_at_once(data, destination, tag, comm, RP_CHANNEL_PROGRAM)))
        return rp_send_with_request(&RP_DATA(data.base, data.count, data.type), destination, tag, comm, mode, form);
    if (form.kind == RP_NONBLOCKING) *form.request = &rp_request_sent;
    return RP_SUCCESS;
}

/* With a request on the caller's stack, which gets only the fields that a receive uses. */
RP_INLINE void rp_receive_blocking(rp_request *receive, rp_data data, int source, int tag, rp_comm *comm, int channel)
{
    receive->comm = comm;
    receive->data = RP_DATA(data.base, data.count, data.type);
    receive->done = false;
    receive->then = NULL;
    receive->overlooked = false;
    rp_address_receive(receive, comm, channel, source, tag);
    rp_inbox_receive(receive);
    rp_progress_until(&receive->done);
}

/* `status` is for the blocking form, and may be NULL. */
RP_INLINE int rp_receive(rp_data data, int source, int tag, rp_comm *comm, rp_status *status, rp_form form)
{
    RP_TRY(rp_check_receive(data, source, tag, comm));
    if (form.kind != RP_BLOCKING || rp_unlikely(source == RP_PROC_NULL)) {
        rp_request *pooled = rp_request_new(&rp_receive_class, comm, data);
        rp_address_receive(pooled, comm, RP_CHANNEL_PROGRAM, source, tag);
        return rp_request_launch(pooled, status, form);
    }
    rp_request receive;
    rp_retain(comm), rp_retain(data.type);
    rp_receive_blocking(&receive, data, source, tag, comm, RP_CHANNEL_PROGRAM);
    int error = rp_request_outcome(&receive, status);
    rp_comm_release(comm);
    rp_datatype_release(data.type);
    return error;
}

/* Waits if `flag` is NULL. Takes the message out of the queue unless `message` is NULL. */
int rp_probe(int source, int tag, rp_comm *comm, int *flag, rp_message **message, rp_status *status);

int rp_receive_message(rp_data data, rp_message **message, rp_status *status, rp_form form);

#endif
