#include "mpi/rma/target.h"

#include "mpi/device.h"
#include "mpi/op.h"
#include "mpi/pack.h"
#include "mpi/pt2pt.h"
#include "mpi/rma/near.h"
#include "mpi/rma/protocol.h"
#include "mpi/scratch.h"
#include "mpi/typemap.h"

#include <sched.h>

typedef struct {
    rp_item item;
    enum { NEW, HAS_BODY, DONE } stage;
    char *body, *reply; /* on the heap, or NULL */
    rp_order_frame frame;
} order;

/* One origin's orders. While the first waits for a message or the lock, so do the rest. */
typedef struct rp_visit {
    rp_task task;
    rp_item in_line; /* for the lock */
    rp_win *window;
    int origin;
    rp_list orders;
    bool waiting, scheduled, running, at_fence;
    int error, told_error;
} visit;

void rp_rma_message(rp_win *window, bool sending, rp_data data, int peer, int tag, void (*then)(rp_request *),
                    void *owner)
{
    rp_request *message = rp_request_new(sending ? &rp_send_class : &rp_receive_class, window->comm, data);
    (sending ? rp_address_send : rp_address_receive)(message, window->comm, RP_CHANNEL_PROGRAM, peer, tag);
    message->attentive = window->fenced; /* a fence, at the latest, has the sender wait for it */
    message->owner = owner;
    message->then = then;
    message->class->start(message);
}

static void wake(visit *its)
{
    its->waiting = false;
    if (its->scheduled || its->running) return;
    its->scheduled = true;
    rp_progress_defer_own(&its->task);
}

static void on_message(rp_request *message)
{
    wake(message->owner);
    rp_request_delete(message);
}

static void await(visit *its, const order *current, bool sending, rp_data data)
{
    int tag = sending ? rp_reply_tag(&current->frame) : current->frame.envelope.tag;
    if (sending && rp_send_at_once(data, its->origin, tag, its->window->comm, RP_CHANNEL_PROGRAM)) return;
    its->waiting = true;
    rp_rma_message(its->window, sending, data, its->origin, tag, on_message, its);
}

typedef struct {
    const rp_op *op;
    const char *operand;
} update;

static void apply_stretch(void *context, char *address, int64_t size, const rp_datatype *type)
{
    update *work = context;
    work->op->kernels[type->scalar](work->operand, address, address, size / type->size);
    work->operand += size;
}

/* Pairs have padding, which their packed form lacks. */
static void apply_to_pairs(const rp_op *op, const char *operand, rp_data memory)
{
    rp_datatype *pair = memory.type->element;
    int64_t count = rp_data_size(memory) / pair->size;
    RP_AUTO char *both = rp_zalloc(2 * count, pair->extent);
    rp_data theirs = RP_DATA(both, count, pair), ours = rp_data_slice(theirs, count, count);
    rp_unpack(theirs, 0, operand, rp_data_size(memory));
    rp_data_copy(memory, ours);
    rp_op_apply(op, theirs.base, ours.base, ours);
    rp_data_copy(ours, memory);
}

RP_INLINE void update_host_memory(int kind, int operation, const char *operand, rp_data memory, const rp_data *old)
{
    int64_t size = rp_data_size(memory);
    const rp_op *op = rp_object_find(operation, RP_KIND_OP);
    if (old) rp_data_copy(memory, *old);
    if (operation == RP_ID_NO_OP || !size) {
        /* it only reads */
    } else if (kind == RP_ORDER_SWAP) {
        if (!memcmp(memory.base, operand + size, size)) memcpy(memory.base, operand, size);
    } else if (operation == RP_ID_REPLACE) {
        rp_unpack(memory, 0, operand, size);
    } else if (memory.type->element->run_count) {
        apply_to_pairs(op, operand, memory);
    } else if (!memory.type->run_count) {
        op->kernels[memory.type->scalar](operand, memory.base, memory.base, memory.count);
    } else {
        rp_walk_elements(memory, apply_stretch, &(update){op, operand});
    }
}

__attribute__((noinline)) static void update_device_memory(int kind, int operation, const char *operand, rp_data memory,
                                                           const rp_data *old)
{
    rp_list scratch_blocks = {0};
    rp_data host_copy = rp_device_copy_to_host(memory, &scratch_blocks);
    update_host_memory(kind, operation, operand, host_copy, old);
    if (operation != RP_ID_NO_OP) rp_data_copy(host_copy, memory);
    rp_scratch_give_back(&scratch_blocks);
}

void rp_target_update(rp_guard *guard, int kind, int operation, const char *operand, rp_data memory, const rp_data *old)
{
    while (atomic_exchange_explicit(&guard->updating, true, memory_order_acquire)) sched_yield();
    if (rp_is_device_view(memory.type)) update_device_memory(kind, operation, operand, memory, old);
    else update_host_memory(kind, operation, operand, memory, old);
    atomic_store_explicit(&guard->updating, false, memory_order_release);
}

static void apply(const visit *its, const rp_order_frame *frame, const int64_t *operand, rp_data memory,
                  const rp_data *old)
{
    if (frame->atomic)
        rp_target_update(its->window->guard, frame->kind, frame->operation, (const char *)operand, memory, old);
    else if (!frame->replies) rp_unpack(memory, 0, operand, rp_data_size(memory));
}

static void check_stretch(void *context, char *address, int64_t size, const rp_datatype *type)
{
    visit *its = context;
    if ((void)type, !rp_win_covers(its->window, address, address + size)) its->error = RP_ERR_RMA_RANGE;
}

/* The origin has checked any but a dynamic window. What is out of range comes to nothing. */
static rp_data locate(visit *its, const rp_order_frame *frame, const int64_t **body)
{
    const rp_win *window = its->window;
    rp_data memory =
        RP_DATA(window->parts[window->comm->rank].base + frame->offset, frame->count, rp_type_from_description(body));
    if (window->flavor == RP_WIN_FLAVOR_DYNAMIC || window->parts[window->comm->rank].is_on_device) {
        rp_datatype *host_type = memory.type;
        memory.type = rp_retain(rp_select_buffer_type(memory.base, host_type));
        rp_datatype_release(host_type);
    }
    if (window->flavor != RP_WIN_FLAVOR_DYNAMIC) return memory;
    int earlier = its->error;
    its->error = RP_SUCCESS;
    rp_walk_bytes(memory, 0, rp_data_size(memory), check_stretch, its);
    if (its->error) memory.count = 0;
    else its->error = earlier;
    return memory;
}

static void access_memory(visit *its, order *current)
{
    const rp_order_frame *frame = &current->frame;
    const int64_t *body = current->body ? (const int64_t *)current->body : frame->body;
    rp_data memory = locate(its, frame, &body), reply = memory;
    if (frame->replies && frame->atomic)
        reply = RP_BYTES(current->reply = rp_alloc(rp_data_size(memory)), rp_data_size(memory));
    if (frame->place == RP_BODY_DIRECT) await(its, current, false, memory);
    else apply(its, frame, body, memory, frame->replies ? &reply : NULL);
    if (frame->replies) await(its, current, true, reply);
    rp_datatype_release(memory.type);
}

static bool is_exclusive(const visit *its)
{
    return ((order *)its->orders.first)->frame.kind == RP_ORDER_LOCK_EXCLUSIVE;
}

/* In the order of asking, so that readers cannot starve a writer. */
static void grant(rp_win *window)
{
    while (window->lock_queue.first) {
        window->guard->contended = true; /* before the try, so that whoever gives the lock up next tells us */
        visit *next = RP_CONTAINER(window->lock_queue.first, visit, in_line);
        if (!rp_guard_try_lock(window->guard, is_exclusive(next))) return;
        rp_list_take(&window->lock_queue);
        wake(next);
    }
    window->guard->contended = false;
}

static void reach_fence(visit *its, const rp_order_frame *frame)
{
    its->window->heard_of_orders |= frame->kind == RP_ORDER_BUSY_FENCE;
    its->waiting = its->at_fence = true;
    its->window->fences++;
}

void rp_target_pass_fence(rp_win *window)
{
    window->fences = 0;
    window->heard_of_orders = false;
    for (int rank = 0; rank < window->comm->size; rank++) {
        visit *its = window->partners[rank].visit;
        if (!its || !its->at_fence) continue;
        its->waiting = its->at_fence = false;
        if (its->orders.first) wake(its);
    }
}

/* Takes an order one stage further. */
static void advance(visit *its, order *current)
{
    const rp_order_frame *frame = &current->frame;
    rp_win *window = its->window;
    bool locking = frame->kind == RP_ORDER_LOCK_SHARED || frame->kind == RP_ORDER_LOCK_EXCLUSIVE;
    if (current->stage++ == NEW) {
        if (frame->place == RP_BODY_APART)
            await(its, current, false, RP_BYTES(current->body = rp_alloc(frame->body_size), frame->body_size));
        if (locking) its->waiting = true, rp_list_append(&window->lock_queue, &its->in_line), grant(window);
    } else if (frame->kind == RP_ORDER_UPDATE || frame->kind == RP_ORDER_SWAP) {
        access_memory(its, current);
    } else if (frame->kind >= RP_ORDER_FENCE) {
        reach_fence(its, frame);
    } else {
        if (frame->kind == RP_ORDER_UNLOCK) rp_guard_unlock(window->guard), grant(window);
        its->told_error = its->error;
        its->error = RP_SUCCESS;
        await(its, current, true, RP_BYTES(&its->told_error, sizeof its->told_error));
    }
}

static void serve(rp_task *task)
{
    visit *its = (visit *)task;
    its->scheduled = false;
    its->running = true;
    for (order *first; !its->waiting && (first = (order *)its->orders.first);) {
        if (first->stage != DONE) advance(its, first);
        else free(first->body), free(first->reply), free(rp_list_take(&its->orders));
    }
    its->running = false;
}

/* A short update that needs no reply is done on the spot. All else may have to send, which a delivery must not. */
static void on_frame(int source, const void *bytes, size_t size)
{
    (void)source;
    const rp_order_frame *frame = bytes;
    int origin = rp_source_of(&frame->envelope);
    visit **its = &frame->window->partners[origin].visit;
    if (!*its) *its = rp_memdup(&(visit){.task.run = serve, .window = frame->window, origin}, sizeof(visit));
    if (frame->kind == RP_ORDER_RETRY) return grant(frame->window);
    bool is_free = !(*its)->orders.first && !(*its)->waiting;
    if (is_free && frame->kind >= RP_ORDER_FENCE) return reach_fence(*its, frame);
    if (is_free && frame->kind == RP_ORDER_UPDATE && frame->place == RP_BODY_INLINE && !frame->replies) {
        const int64_t *body = frame->body;
        rp_data memory = locate(*its, frame, &body);
        apply(*its, frame, body, memory, NULL);
        return rp_datatype_release(memory.type);
    }
    order *queued = rp_alloc(offsetof(order, frame) + size);
    *queued = (order){.stage = NEW};
    memcpy(&queued->frame, frame, size);
    rp_list_append(&(*its)->orders, &queued->item);
    if (!(*its)->waiting) wake(*its);
}

void rp_target_listen(void) { rp_inbox_on_access = on_frame; }

bool rp_target_is_busy(const rp_win *window)
{
    for (int rank = 0; rank < window->comm->size; rank++) {
        const visit *its = window->partners[rank].visit;
        if (its && (its->orders.first || its->scheduled)) return true;
    }
    return false;
}
