#include "mpi/pt2pt.h"

#include "mpi/buffered.h"

static rp_message from_nobody;

__attribute__((constructor)) static void predefine(void)
{
    rp_object_predefine(&from_nobody.object, RP_KIND_MESSAGE, RP_ID_MESSAGE_NO_PROC);
}

static int start_send(rp_request *send)
{
    send->status = RP_STATUS_EMPTY;
    if (send->peer == RP_PROC_NULL) rp_request_complete(send);
    else rp_outbox_send(send);
    return RP_SUCCESS;
}

static int start_buffered(rp_request *send)
{
    if (send->peer != RP_PROC_NULL) RP_TRY(rp_buffered_send(send));
    send->status = RP_STATUS_EMPTY;
    rp_request_complete(send);
    return RP_SUCCESS;
}

static int start_receive(rp_request *receive)
{
    if (rp_likely(receive->peer != RP_PROC_NULL)) return rp_inbox_receive(receive), RP_SUCCESS;
    receive->status = RP_STATUS_PROC_NULL;
    rp_request_complete(receive);
    return RP_SUCCESS;
}

static int start_matched(rp_request *receive)
{
    rp_message *message = receive->owner;
    if (message == &from_nobody) return start_receive(receive);
    rp_object_unregister(&message->object);
    rp_inbox_accept(message, receive);
    return RP_SUCCESS;
}

const rp_request_class rp_send_class = {start_send, rp_outbox_cancel, NULL, NULL};
const rp_request_class rp_receive_class = {start_receive, rp_inbox_cancel, NULL, NULL};
static const rp_request_class buffered_class = {.start = start_buffered}, matched_class = {.start = start_matched};

int rp_send_with_request(const rp_data *data, int destination, int tag, rp_comm *comm, rp_send_mode mode, rp_form form)
{
    rp_request *send = rp_request_new(mode == RP_BUFFERED ? &buffered_class : &rp_send_class, comm, *data);
    rp_address_send(send, comm, RP_CHANNEL_PROGRAM, destination, tag);
    send->synchronous = mode == RP_SYNCHRONOUS;
    send->attentive = form.kind == RP_BLOCKING;
    return rp_request_launch(send, NULL, form);
}

int rp_probe(int source, int tag, rp_comm *comm, int *flag, rp_message **message, rp_status *status)
{
    RP_TRY(rp_check_source(source, tag, comm));
    rp_key key = {comm->context, source, tag};
    rp_message *found = source == RP_PROC_NULL ? &from_nobody : rp_inbox_probe(key, message);
    if (!found && flag) rp_progress_test(), found = rp_inbox_probe(key, message);
    while (!found && !flag) rp_progress_turn(), found = rp_inbox_probe(key, message);
    if (flag) *flag = found != NULL;
    if (message) *message = found;
    if (found && status)
        *status = found == &from_nobody ? RP_STATUS_PROC_NULL
                                        : rp_status_of(rp_source_of(found->frame), found->frame->tag, found->size);
    if (message && found && found != &from_nobody) {
        rp_object_register(&found->object, RP_KIND_MESSAGE);
        found->comm = rp_retain(comm);
    }
    return RP_SUCCESS;
}

int rp_receive_message(rp_data data, rp_message **message, rp_status *status, rp_form form)
{
    if (!*message) return rp_error(RP_ERR_REQUEST, "the message is MPI_MESSAGE_NULL");
    bool real = *message != &from_nobody;
    RP_TRY(rp_check_buffer(data, real ? 0 : RP_PROC_NULL));
    rp_request *receive = rp_request_new(&matched_class, real ? (*message)->comm : &rp_comm_job, data);
    if (real) rp_comm_release((*message)->comm);
    receive->peer = RP_PROC_NULL;
    receive->owner = *message;
    *message = NULL;
    return rp_request_launch(receive, status, form);
}
