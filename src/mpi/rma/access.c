#include "mpi/rma/access.h"

#include "mpi/device.h"
#include "mpi/pack.h"
#include "mpi/pt2pt.h"
#include "mpi/rma/epoch.h"
#include "mpi/rma/near.h"
#include "mpi/rma/protocol.h"
#include "mpi/rma/target.h"
#include "mpi/typemap.h"
#include "runtime/gate.h"

#include <inttypes.h>

/* From this size, a system call that copies beats frames. The piece bounds how long a checkpoint waits. */
enum { DIRECT_THRESHOLD = 2048, DIRECT_PIECE = 2 << 20 };

/* The messages of one order. */
typedef struct {
    rp_partner *partner;
    rp_request *request; /* the program's, or NULL */
    char *body;
    int left;
} errand;

static void release(errand *work)
{
    if (--work->left) return;
    work->partner->pending--;
    if (work->request) rp_request_complete(work->request);
    free(work->body), free(work);
}

static void on_message(rp_request *message)
{
    release(message->owner);
    rp_request_delete(message);
}

static int start_nothing(rp_request *request) { return request->status = RP_STATUS_EMPTY, RP_SUCCESS; }

static errand *errand_for(rp_win *window, int rank, rp_request **request)
{
    static const rp_request_class class = {.start = start_nothing};
    errand *work = rp_memdup(&(errand){&window->partners[rank], .left = 1}, sizeof *work);
    work->partner->pending++;
    if (request)
        rp_request_launch(work->request = rp_request_new(&class, window->comm, RP_BYTES(NULL, 0)), NULL,
                          (rp_form){RP_NONBLOCKING, request});
    return work;
}

typedef union {
    rp_order_frame frame;
    char bytes[RP_FRAME_FLOOR];
} frame_room;

static void address(rp_order_frame *frame, rp_win *window, int rank, int kind)
{
    window->last_tag = (window->last_tag + 2) % (1 << 30);
    *frame = (rp_order_frame){
        rp_envelope_of(RP_FRAME_ACCESS, (rp_key){0, window->comm->rank, RP_FIRST_ORDER_TAG + window->last_tag}),
        window->parts[rank].window, .kind = kind};
}

static void exchange(errand *work, rp_win *window, int rank, const rp_order_frame *frame, bool sending, rp_data data)
{
    work->left++;
    rp_rma_message(window, sending, data, rank, sending ? frame->envelope.tag : rp_reply_tag(frame), on_message, work);
}

static void post(rp_win *window, int rank, const rp_order_frame *frame)
{
    rp_outbox_post(rp_group_member(window->comm->group, rank), frame,
                   sizeof *frame + (frame->place == RP_BODY_APART ? 0 : frame->body_size));
}

void rp_access_order(rp_win *window, int rank, int kind, int *error)
{
    rp_order_frame frame;
    address(&frame, window, rank, kind);
    if (!error) return post(window, rank, &frame);
    errand *work = errand_for(window, rank, NULL);
    exchange(work, window, rank, &frame, false, RP_BYTES(error, sizeof *error));
    post(window, rank, &frame);
    release(work);
}

typedef struct {
    int kind, operation;
    bool atomic;
    rp_data origin; /* nothing, for MPI_NO_OP */
    const rp_data *result;
    rp_data target; /* its base is the offset */
    int rank;
} access;

/* Fills in the frame, and returns the body if that does not fit it. */
static char *compose(rp_order_frame *frame, const access *wish)
{
    int64_t number = wish->target.type->holder.object.id;
    rp_words described = {0};
    if (!rp_is_predefined(wish->target.type)) rp_type_describe(wish->target.type, &described);
    RP_AUTO int64_t *words = described.words;
    int64_t head = (int64_t)(RP_MAX(described.count, 1) * sizeof number), size = rp_data_size(wish->origin);
    frame->place = head + size <= RP_INLINE_BODY             ? RP_BODY_INLINE
                   : head <= RP_INLINE_BODY && !wish->atomic ? RP_BODY_DIRECT
                                                             : RP_BODY_APART;
    frame->body_size = head + (frame->place == RP_BODY_DIRECT ? 0 : size);
    char *body = frame->place == RP_BODY_APART ? rp_alloc(frame->body_size) : (char *)frame->body;
    memcpy(body, words ? words : &number, head);
    rp_pack(wish->origin, 0, body + head, frame->body_size - head);
    return frame->place == RP_BODY_APART ? body : NULL;
}

/* An origin that runs ahead of its target waits here, so that its orders do not pile up. */
static void send_order(rp_win *window, const access *wish, rp_request **request)
{
    while (rp_outbox_is_blocked(rp_group_member(window->comm->group, wish->rank))) rp_progress_turn();
    frame_room room;
    rp_order_frame *frame = &room.frame;
    address(frame, window, wish->rank, wish->kind);
    frame->replies = wish->result, frame->atomic = wish->atomic, frame->operation = wish->operation;
    frame->offset = (intptr_t)wish->target.base, frame->count = wish->target.count;
    char *body = compose(frame, wish);
    rp_epoch_touch(window, wish->rank, wish->operation != RP_ID_NO_OP || window->flavor == RP_WIN_FLAVOR_DYNAMIC);
    if (frame->place == RP_BODY_INLINE && !wish->result && !request) return post(window, wish->rank, frame);
    errand *work = errand_for(window, wish->rank, request);
    work->body = body;
    if (wish->result) exchange(work, window, wish->rank, frame, false, *wish->result);
    post(window, wish->rank, frame);
    if (frame->place != RP_BODY_INLINE)
        exchange(work, window, wish->rank, frame, true, body ? RP_BYTES(body, frame->body_size) : wish->origin);
    release(work);
}

/* Without the target's help, where this host's kernel can do it. If it gives up half way, all is done again by order.
 * Between fences the target is bound to help, and a message finds the fastest way for the pair. */
static bool copy_directly(const rp_win *window, const access *wish, rp_data local)
{
    int64_t size = rp_data_size(wish->target);
    if (window->fenced || size < DIRECT_THRESHOLD || !rp_data_is_contiguous(local) ||
        !rp_data_is_contiguous(wish->target) || window->parts[wish->rank].is_on_device)
        return false;
    for (int64_t done = 0, piece; (piece = RP_MIN(size - done, DIRECT_PIECE)); done += piece, rp_gate_step_aside()) {
        rp_link *link = rp_fabric_link(rp_group_member(window->comm->group, wish->rank));
        rp_window there = rp_fabric_expose(window->parts[wish->rank].base + (intptr_t)rp_data_start(wish->target));
        if (!link->copy || link->expose ||
            link->copy(link, !wish->result, rp_data_start(local) + done, &there, done, piece) != RP_COPY_DONE)
            return false;
    }
    return true;
}

static void update_directly(rp_guard *guard, const access *wish, rp_data there)
{
    bool packing = !rp_data_is_contiguous(wish->origin) || (wish->result && wish->result->base == wish->origin.base);
    char *packed = packing ? rp_alloc(rp_data_size(wish->origin)) : NULL;
    if (packing) rp_pack(wish->origin, 0, packed, rp_data_size(wish->origin));
    rp_target_update(guard, wish->kind, wish->operation, packing ? packed : rp_data_start(wish->origin), there,
                     wish->result);
    if (packing) free(packed);
}

/* Atomic accesses must not overtake each other. */
RP_INLINE bool move_at_once(rp_win *window, const access *wish)
{
    if (window->flavor == RP_WIN_FLAVOR_DYNAMIC) return false;
    if (rp_unlikely(window->partners[wish->rank].behind)) {
        if (!rp_near(window, wish->rank)->memory && (window->fenced || rp_data_size(wish->target) < DIRECT_THRESHOLD))
            return false;
        rp_epoch_catch_up(window, wish->rank);
    }
    const rp_partner *partner = rp_near(window, wish->rank);
    rp_data local = wish->result ? *wish->result : wish->origin, there = wish->target;
    if (wish->atomic && (!partner->guard || partner->dirty || partner->pending)) return false;
    if (!partner->memory) return copy_directly(window, wish, local);
    there.base = partner->memory + (intptr_t)there.base;
    if (rp_unlikely(window->parts[wish->rank].is_on_device))
        there = rp_describe_buffer(there.base, there.count, there.type);
    if (wish->atomic) update_directly(partner->guard, wish, there);
    else rp_data_copy(wish->result ? there : local, wish->result ? local : there);
    window->has_stored |= wish->operation != RP_ID_NO_OP;
    return true;
}

RP_INLINE int check_fit(rp_data from, rp_data to)
{
    if (rp_data_size(from) <= rp_data_size(to)) return RP_SUCCESS;
    return rp_error(RP_ERR_TRUNCATE, "%" PRId64 " bytes do not fit in %" PRId64, rp_data_size(from), rp_data_size(to));
}

RP_INLINE int check_range(const rp_win *window, rp_target target, int64_t *offset)
{
    const rp_part *part = &window->parts[target.rank];
    int64_t low, high;
    *offset = target.displacement;
    if (window->flavor == RP_WIN_FLAVOR_DYNAMIC) return RP_SUCCESS;
    if (target.displacement < 0) return rp_error(RP_ERR_DISP, "the target displacement is negative");
    rp_data_span(RP_DATA(NULL, target.count, target.type), &low, &high);
    if (!__builtin_mul_overflow(target.displacement, part->unit, offset) && low >= -*offset &&
        high <= part->size - *offset)
        return RP_SUCCESS;
    return rp_error(RP_ERR_RMA_RANGE, "the access reaches past the %" PRId64 " bytes of rank %d", part->size,
                    target.rank);
}

/* An origin may be shorter than its target, which then is not filled. */
RP_INLINE int shorten(access *wish)
{
    int64_t size = rp_data_size(wish->origin);
    if (wish->operation == RP_ID_NO_OP || wish->kind == RP_ORDER_SWAP || size == rp_data_size(wish->target))
        return RP_SUCCESS;
    RP_TRY(check_fit(wish->origin, wish->target));
    if (size % wish->target.type->size)
        return rp_error(RP_ERR_TYPE, "the origin ends within an element of the target's datatype");
    wish->target.count = size / wish->target.type->size;
    return RP_SUCCESS;
}

RP_INLINE int run(access wish, rp_target target, rp_win *window, rp_request **request)
{
    int64_t offset;
    RP_TRY(rp_check_send(wish.origin, target.rank, 0, window->comm));
    if (wish.result) RP_TRY(rp_check_buffer(*wish.result, target.rank));
    RP_TRY(rp_data_check(wish.target = RP_DATA(window, target.count, target.type)));
    if (target.rank != RP_PROC_NULL) RP_TRY(rp_epoch_enter(window, wish.rank = target.rank));
    if (target.rank != RP_PROC_NULL && rp_data_size(wish.target)) {
        RP_TRY(check_range(window, target, &offset));
        wish.target.base = (char *)offset;
        if (wish.result) RP_TRY(check_fit(wish.target, *wish.result));
        RP_TRY(shorten(&wish));
        if (!move_at_once(window, &wish)) return send_order(window, &wish, request), RP_SUCCESS;
    }
    return request ? rp_request_finished(window->comm, RP_STATUS_EMPTY, request) : RP_SUCCESS;
}

int rp_put(rp_data origin, rp_target target, rp_win *window, rp_request **request)
{
    return run((access){RP_ORDER_UPDATE, RP_ID_REPLACE, .origin = origin}, target, window, request);
}

int rp_get(rp_data result, rp_target target, rp_win *window, rp_request **request)
{
    return run((access){RP_ORDER_UPDATE, RP_ID_NO_OP, .origin = RP_BYTES(NULL, 0), &result}, target, window, request);
}

int rp_accumulate(rp_data origin, const rp_data *result, rp_target target, rp_op *op, rp_win *window,
                  rp_request **request)
{
    int operation = op->object.id;
    if (op->function || (operation == RP_ID_NO_OP && !result))
        return rp_error(RP_ERR_OP, "that operation cannot be accumulated");
    if (operation == RP_ID_NO_OP) origin = RP_BYTES(NULL, 0);
    if (operation != RP_ID_NO_OP && operation != RP_ID_REPLACE && target.type->size) {
        if (!target.type->element)
            return rp_error(RP_ERR_TYPE, "the target's datatype is made of several predefined ones");
        RP_TRY(rp_op_check(op, target.type->element));
    }
    return run((access){RP_ORDER_UPDATE, operation, true, origin, result, .rank = 0}, target, window, request);
}

int rp_compare_and_swap(const void *value, const void *expected, void *result, rp_target target, rp_win *window)
{
    char both[32];
    int64_t size = target.type->size;
    if (!target.type->scalar || target.type->scalar >= RP_SCALAR_FLOAT)
        return rp_error(RP_ERR_TYPE, "the datatype is not a predefined integer, logical or byte");
    if (target.rank == RP_PROC_NULL) return RP_SUCCESS;
    if (!value || !expected) return rp_error(RP_ERR_ARG, "a value is null");
    rp_pack(rp_describe_buffer(value, size, rp_byte), 0, both, size);
    rp_pack(rp_describe_buffer(expected, size, rp_byte), 0, both + size, size);
    rp_data old_value = rp_describe_buffer(result, 1, target.type);
    return run((access){RP_ORDER_SWAP, RP_ID_REPLACE, true, RP_BYTES(both, 2 * size), &old_value, .rank = 0}, target,
               window, NULL);
}
