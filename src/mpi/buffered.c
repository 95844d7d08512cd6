#include "mpi/buffered.h"

#include "mpi/outbox.h"
#include "mpi/pack.h"
#include "mpi/progress.h"
#include "mpi/session.h"

#include <inttypes.h>

struct rp_buffer {
    void *address;
    int64_t size, used;
    rp_list queue; /* copies, and among them flushes, each done when it comes first */
};

typedef struct {
    rp_item item;
    rp_buffer *buffer;
    rp_request *flush; /* NULL for a copy, */
    char bytes[];      /* which follows */
} ticket;

rp_buffer *rp_process_buffer;

int rp_buffer_attach(rp_buffer **slot, void *address, int64_t size)
{
    if (*slot) return rp_error(RP_ERR_BUFFER, "a buffer is attached already; detach it first");
    if (address != RP_BUFFER_AUTOMATIC && (size < 0 || (size && !address)))
        return rp_error(RP_ERR_BUFFER, "the buffer is not usable");
    *slot = rp_memdup(&(rp_buffer){address, .size = address == RP_BUFFER_AUTOMATIC ? 0 : size}, sizeof(rp_buffer));
    return RP_SUCCESS;
}

static void release_flushes(rp_buffer *buffer)
{
    for (ticket *first; (first = (ticket *)buffer->queue.first) && first->flush; free(first)) {
        rp_list_take(&buffer->queue);
        rp_request_complete(first->flush);
    }
}

static ticket *enqueue(rp_buffer *buffer, rp_request *flush, int64_t size)
{
    ticket *made = rp_alloc(sizeof *made + size);
    *made = (ticket){.buffer = buffer, flush};
    rp_list_append(&buffer->queue, &made->item);
    return made;
}

static int start_flush(rp_request *request)
{
    request->status = RP_STATUS_EMPTY;
    if (!request->owner) return rp_request_complete(request), RP_SUCCESS;
    release_flushes(enqueue(request->owner, request, 0)->buffer);
    return RP_SUCCESS;
}

int rp_buffer_flush(rp_buffer *const *slot, rp_form form)
{
    static const rp_request_class class = {.start = start_flush};
    rp_request *request = rp_request_new(&class, &rp_comm_job, RP_BYTES(NULL, 0));
    request->owner = *slot;
    return rp_request_launch(request, NULL, form);
}

void rp_buffer_drop(rp_buffer **slot)
{
    RP_AUTO rp_buffer *buffer = *slot;
    *slot = NULL;
    while (buffer && buffer->queue.first) rp_progress_turn();
}

int rp_buffer_detach(rp_buffer **slot, void **address, int64_t *size)
{
    *address = *slot ? (*slot)->address : NULL;
    *size = *slot ? (*slot)->size : 0;
    rp_buffer_drop(slot);
    return RP_SUCCESS;
}

static void release_copy(rp_request *copy)
{
    RP_AUTO ticket *done = copy->owner;
    done->buffer->used -= copy->data.count;
    rp_list_remove(&done->buffer->queue, &done->item);
    release_flushes(done->buffer);
}

static rp_buffer *buffer_for(const rp_comm *comm)
{
    return comm->buffer                             ? comm->buffer
           : comm->session && comm->session->buffer ? comm->session->buffer
                                                    : rp_process_buffer;
}

static bool has_room(const rp_buffer *buffer, int64_t size)
{
    return buffer && (buffer->address == RP_BUFFER_AUTOMATIC || size <= buffer->size - buffer->used);
}

int rp_buffered_send(const rp_request *send)
{
    static const rp_request_class copy_class = {.dispose = release_copy};
    int64_t size = rp_data_size(send->data);
    while (!has_room(buffer_for(send->comm), size) && rp_progress_test()) continue;
    rp_buffer *buffer = buffer_for(send->comm);
    if (!has_room(buffer, size))
        return rp_error(RP_ERR_BUFFER, "%" PRId64 " bytes do not fit in the %" PRId64 " left of the attached buffer",
                        size, buffer ? buffer->size - buffer->used : 0);
    buffer->used += size;
    ticket *made = enqueue(buffer, NULL, size);
    rp_request *copy = rp_request_new(&copy_class, send->comm, RP_BYTES(made->bytes, size));
    rp_pack(send->data, 0, copy->data.base, size);
    copy->owner = made;
    copy->posted.entry.key = send->posted.entry.key;
    copy->peer = send->peer;
    copy->synchronous = copy->attentive = false;
    copy->then = rp_request_delete;
    rp_outbox_send(copy);
    return RP_SUCCESS;
}
