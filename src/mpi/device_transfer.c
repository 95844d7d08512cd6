#include "mpi/device_transfer.h"

#include "mpi/device.h"
#include "mpi/outbox.h"
#include "mpi/progress.h"
#include "mpi/transfer.h"
#include "runtime/client.h"
#include "util/counters.h"
#include "util/params.h"

#include <string.h>

/* Ranks that share a GPU take turns on it, which costs more than copying a shorter message through the host. */
enum { MIN_IPC_MESSAGE_SIZE = 1 << 20 };

/* A matched message. Only the first of a peer's queue uses the staging buffer. */
typedef struct {
    rp_item item;
    rp_request *send, *receive;
    int64_t offset;
} incoming_message;

typedef struct {
    rp_item item;
    int rank;
    rp_list incoming_messages;
    rp_ipc_buffer own_buffer, remote_buffer;
    bool is_ipc_unusable; /* for incoming messages, in this epoch */
    rp_task reply_task;   /* answers `fetch` */
    rp_device_frame fetch;
} device_peer;

static rp_list device_peers;

static void answer_fetch(rp_task *task);

static device_peer *get_peer(int rank)
{
    RP_EACH (item, &device_peers)
        if (((device_peer *)item)->rank == rank) return (device_peer *)item;
    device_peer *peer = RP_NEW(device_peer);
    *peer = (device_peer){.rank = rank, .reply_task.run = answer_fetch};
    rp_list_append(&device_peers, &peer->item);
    return peer;
}

bool rp_device_transfer_is_eligible(const rp_request *send, const rp_link *link)
{
    int64_t buffer_size = rp_params.accelerator_ipc_buffer_size;
    return link->is_local && buffer_size > 0 && rp_data_size(send->data) >= RP_MIN(MIN_IPC_MESSAGE_SIZE, buffer_size) &&
           send->peer != rp_client_rank() && rp_is_device_memory(rp_data_start(send->data));
}

static bool prepare_own_buffer(device_peer *peer, const rp_request *receive)
{
    const char *destination = rp_data_start(receive->data);
    if (peer->is_ipc_unusable || !rp_fabric_link(peer->rank)->is_local || !rp_is_device_memory(destination))
        return false;
    const rp_device_memory_ops *accelerator = rp_find_accelerator();
    if (accelerator->is_ipc_buffer_valid(&peer->own_buffer)) return true;
    rp_why ignored; /* the message then goes through host memory */
    peer->is_ipc_unusable = accelerator->create_ipc_buffer(destination, rp_params.accelerator_ipc_buffer_size,
                                                           &peer->own_buffer, &ignored) != 0;
    return !peer->is_ipc_unusable;
}

/* Requests the next chunk of the first message. The rest of a message that cannot use IPC is requested as frames. */
static void request_next_chunk(device_peer *peer)
{
    while (peer->incoming_messages.first) {
        incoming_message *message = (incoming_message *)peer->incoming_messages.first;
        int64_t end = message->receive->status.bytes;
        if (prepare_own_buffer(peer, message->receive)) {
            rp_device_frame frame = {.envelope = rp_envelope_for(RP_FRAME_DEVICE_FETCH),
                                     .send = message->send,
                                     .offset = message->offset,
                                     .size = RP_MIN(end - message->offset, rp_params.accelerator_ipc_buffer_size),
                                     .epoch = rp_fabric.epoch,
                                     .handle = peer->own_buffer.handle};
            rp_outbox_post(peer->rank, &frame, sizeof frame);
            return;
        }
        rp_transfer_request_range(peer->rank, message->send, message->receive, message->offset, end, (rp_window){0});
        free(rp_list_take(&peer->incoming_messages));
    }
}

void rp_device_transfer_accept(int rank, rp_request *send, rp_request *receive)
{
    device_peer *peer = get_peer(rank);
    bool is_idle = !peer->incoming_messages.first;
    incoming_message *message = RP_NEW(incoming_message);
    *message = (incoming_message){.send = send, .receive = receive};
    rp_list_append(&peer->incoming_messages, &message->item);
    if (is_idle) request_next_chunk(peer);
}

void rp_device_transfer_handle_data(int rank, const rp_device_frame *frame)
{
    device_peer *peer = get_peer(rank);
    incoming_message *message = (incoming_message *)peer->incoming_messages.first;
    rp_request *receive = message->receive;
    if (frame->size == 0 && frame->epoch == rp_fabric.epoch) peer->is_ipc_unusable = true;
    rp_device_move_packed(receive->data, message->offset, peer->own_buffer.address, frame->size, false);
    message->offset += frame->size;
    if (message->offset == receive->status.bytes) free(rp_list_take(&peer->incoming_messages));
    rp_transfer_count(receive, frame->size);
    request_next_chunk(peer);
}

void rp_device_transfer_handle_fetch(int rank, const rp_device_frame *frame)
{
    device_peer *peer = get_peer(rank);
    frame->send->unmatched = false;
    peer->fetch = *frame;
    rp_progress_defer_own(&peer->reply_task);
}

static bool prepare_remote_buffer(device_peer *peer)
{
    const rp_device_memory_ops *accelerator = rp_find_accelerator();
    const rp_device_frame *fetch = &peer->fetch;
    if (fetch->epoch != rp_fabric.epoch) return false;
    if (accelerator->is_ipc_buffer_valid(&peer->remote_buffer) &&
        memcmp(&peer->remote_buffer.handle, &fetch->handle, sizeof fetch->handle) == 0)
        return true;
    accelerator->close_ipc_buffer(&peer->remote_buffer);
    rp_why ignored; /* the message then goes through host memory */
    return accelerator->open_ipc_buffer(rp_data_start(fetch->send->data), &fetch->handle, &peer->remote_buffer,
                                        &ignored) == 0;
}

static void answer_fetch(rp_task *task)
{
    device_peer *peer = RP_CONTAINER(task, device_peer, reply_task);
    rp_link *link = rp_fabric_link(peer->rank);
    rp_device_frame *reply = link->claim(link, sizeof *reply);
    if (!reply) {
        rp_progress_defer_own(task);
        return;
    }
    rp_request *send = peer->fetch.send;
    int64_t size = prepare_remote_buffer(peer) ? peer->fetch.size : 0;
    rp_device_move_packed(send->data, peer->fetch.offset, peer->remote_buffer.address, size, true);
    *reply =
        (rp_device_frame){.envelope = rp_envelope_for(RP_FRAME_DEVICE_DATA), .size = size, .epoch = peer->fetch.epoch};
    link->post(link);
    rp_counters.device_ipc_bytes += size;
    rp_transfer_count(send, size);
}

void rp_device_transfer_quiesce(void)
{
    RP_EACH (item, &device_peers) {
        device_peer *peer = (device_peer *)item;
        if (peer->remote_buffer.address) rp_find_accelerator()->close_ipc_buffer(&peer->remote_buffer);
    }
}

void rp_device_transfer_detach(void)
{
    rp_device_transfer_quiesce();
    RP_EACH (item, &device_peers) {
        device_peer *peer = (device_peer *)item;
        if (peer->own_buffer.address) rp_find_accelerator()->destroy_ipc_buffer(&peer->own_buffer);
        peer->is_ipc_unusable = false;
    }
}
