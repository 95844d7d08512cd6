#include "mpi/schedule.h"

#include "mpi/outbox.h"
#include "mpi/pack.h"
#include "mpi/progress.h"
#include "mpi/pt2pt.h"
#include "mpi/scratch.h"
#include "mpi/typemap.h"
#include "runtime/gate.h"

#include <stdalign.h>

enum { KEPT_STEPS = 1024, SMALL_SCRATCH = 2048, SHORT_OPERAND = 16 << 10 };

typedef struct {
    enum { SEND, RECEIVE, WAIT, COPY, REDUCE, COMBINE_LEFT, COMBINE_RIGHT } kind;
    int peer, tag;
    rp_data data;  /* what is sent, received or written */
    rp_data other; /* the source of a copy, or a reduction's left operand */
    char *right;   /* its right one, or ours of a combination */
} step;

/* A datatype whose bytes, as they arrive, are combined with ours. That saves copying them out of their frames. */
typedef struct {
    rp_datatype type;
    rp_kernel *kernel;
    const char *ours;
    int unit_bits;
    bool theirs_is_left;
} combiner;

struct rp_schedule {
    rp_task task;
    rp_comm *comm;
    rp_request *request; /* NULL if steps are taken as they are added */
    rp_form form;
    rp_status status;
    int channel, tag;
    step *steps;
    size_t count, capacity, next;
    size_t pending; /* messages under way */
    bool is_idle, running;
    rp_op *op;
    rp_comm *held;
    rp_list blocks;
    rp_data operand; /* for values that cannot be combined as they arrive */
    combiner combiner;
    size_t small_used;
    alignas(max_align_t) char small[SMALL_SCRATCH];
};

/* One is kept, so that a program of blocking collectives allocates nothing. */
static rp_schedule *spare;

static inline void note_outcome(rp_schedule *schedule, const rp_request *message, bool received)
{
    if (received && schedule->channel == RP_CHANNEL_PROGRAM) {
        int earlier = schedule->status.error;
        schedule->status = message->status;
        schedule->status.error = earlier;
    }
    if (rp_unlikely(message->status.error)) schedule->status.error = message->status.error;
}

static void message_done(rp_request *message)
{
    rp_schedule *schedule = message->owner;
    note_outcome(schedule, message, message->class == &rp_receive_class);
    rp_request_delete(message);
    if ((schedule->is_idle = !--schedule->pending) && !schedule->running) rp_progress_defer(&schedule->task);
}

static void start_message(rp_schedule *schedule, bool sending, char *base, int64_t count, rp_datatype *type, int peer,
                          int tag)
{
    rp_request *message =
        rp_request_make(sending ? &rp_send_class : &rp_receive_class, schedule->comm, base, count, type);
    (sending ? rp_address_send : rp_address_receive)(message, schedule->comm, schedule->channel, peer, tag);
    message->attentive = !schedule->request || schedule->request->attentive;
    message->owner = schedule;
    message->then = message_done;
    schedule->pending++;
    schedule->is_idle = false;
    message->class->start(message);
}

RP_INLINE void send_now(rp_schedule *schedule, rp_data data, int peer, int tag)
{
    if (!rp_send_at_once(data, peer, tag, schedule->comm, schedule->channel))
        start_message(schedule, true, data.base, data.count, data.type, peer, tag);
}

RP_INLINE void copy_now(rp_schedule *schedule, rp_data from, rp_data to)
{
    if (rp_data_copy(from, to)) schedule->status.error = RP_ERR_TRUNCATE;
}

static void combine_bytes(const rp_datatype *type, char *out, int64_t offset, const char *theirs, int64_t size)
{
    const combiner *how = (const combiner *)type;
    const char *ours = how->ours + offset;
    how->kernel(how->theirs_is_left ? theirs : ours, how->theirs_is_left ? ours : theirs, out + offset,
                size >> how->unit_bits);
}

RP_INLINE rp_data combining_into(rp_schedule *schedule, const char *ours, rp_data out, bool theirs_is_left)
{
    combiner *how = &schedule->combiner;
    how->kernel = schedule->op->kernels[out.type->scalar];
    how->ours = ours;
    how->unit_bits = __builtin_ctzll(out.type->size);
    how->theirs_is_left = theirs_is_left;
    return RP_DATA(out.base, rp_data_size(out), &how->type);
}

static void take_step(rp_schedule *schedule, const step *current)
{
    rp_data data = current->data;
    switch (current->kind) {
    case SEND: return send_now(schedule, data, current->peer, current->tag);
    case COPY: return copy_now(schedule, current->other, data);
    case REDUCE: return rp_op_apply(schedule->op, current->other.base, current->right, data);
    case WAIT: return;
    case COMBINE_LEFT:
    case COMBINE_RIGHT: data = combining_into(schedule, current->right, data, current->kind == COMBINE_LEFT); break;
    case RECEIVE: break;
    }
    start_message(schedule, false, data.base, data.count, data.type, current->peer, current->tag);
}

static void run(rp_task *task)
{
    rp_schedule *schedule = (rp_schedule *)task;
    schedule->running = true;
    for (; schedule->next < schedule->count && (schedule->is_idle || schedule->steps[schedule->next].kind != WAIT);
         schedule->next++)
        take_step(schedule, &schedule->steps[schedule->next]);
    schedule->running = false;
    if (!schedule->is_idle) return;
    schedule->request->status = schedule->status;
    rp_request_complete(schedule->request);
}

static int start(rp_request *request)
{
    rp_schedule *schedule = request->owner;
    rp_status_set(&schedule->status, RP_ANY_SOURCE, RP_ANY_TAG, 0);
    schedule->next = 0;
    request->attentive = schedule->form.kind == RP_BLOCKING;
    run(&schedule->task);
    return RP_SUCCESS;
}

static inline void retire(rp_schedule *schedule)
{
    if (schedule->op) rp_op_release(schedule->op);
    if (schedule->held) rp_comm_release(schedule->held);
    if (schedule->blocks.first) rp_scratch_give_back(&schedule->blocks);
    if (!spare && schedule->capacity <= KEPT_STEPS) spare = schedule;
    else free(schedule->steps), free(schedule);
}

static void dispose(rp_request *request)
{
    rp_schedule *schedule = request->owner;
    for (const step *old = schedule->steps; old < schedule->steps + schedule->count; old++) {
        if (old->kind != WAIT) rp_datatype_release(old->data.type);
        if (old->kind == COPY) rp_datatype_release(old->other.type);
    }
    retire(schedule);
}

__attribute__((noinline)) static rp_schedule *make(void)
{
    rp_schedule *made = RP_NEW(rp_schedule);
    made->task.run = run;
    made->is_idle = true;
    made->combiner.type = (rp_datatype){.size = 1, .committed = true, .take_in = combine_bytes};
    return made;
}

/* Another thread could free a datatype in the middle of a blocking call, so with many threads all steps are noted
 * first. */
rp_schedule *rp_schedule_new_on(rp_comm *comm, int channel, int tag, rp_form form)
{
    static const rp_request_class class = {start, .dispose = dispose};
    rp_schedule *schedule = spare ? spare : make();
    spare = NULL;
    schedule->comm = comm;
    schedule->channel = channel;
    schedule->tag = tag;
    schedule->small_used = 0;
    schedule->operand.count = 0;
    schedule->op = NULL;
    schedule->held = NULL;
    schedule->request = NULL;
    if ((schedule->running = form.kind == RP_BLOCKING && !rp_gate.locking))
        return rp_status_set(&schedule->status, RP_ANY_SOURCE, RP_ANY_TAG, 0), schedule;
    schedule->request = rp_request_new(&class, comm, RP_BYTES(NULL, 0));
    schedule->request->owner = schedule;
    schedule->form = form;
    schedule->count = 0;
    return schedule;
}

rp_schedule *rp_schedule_new(rp_comm *comm, rp_form form)
{
    /* A persistent operation keeps its tag for ever, so it must not draw from a counter that wraps in a long run. */
    int channel = form.kind == RP_PERSISTENT ? RP_CHANNEL_PERSISTENT : RP_CHANNEL_COLLECTIVE;
    return rp_schedule_new_on(comm, channel, (int)(comm->started[channel]++ & RP_TAG_LIMIT), form);
}

void rp_schedule_set_tag(rp_schedule *schedule, int tag) { schedule->tag = tag; }

static inline step *add(rp_schedule *schedule, int kind)
{
    if (rp_unlikely(schedule->count == schedule->capacity)) {
        schedule->capacity = RP_MAX(16, 2 * schedule->capacity);
        schedule->steps = rp_resize(schedule->steps, schedule->capacity * sizeof(step));
    }
    step *added = &schedule->steps[schedule->count++];
    added->kind = kind;
    return added;
}

static inline step *add_with(rp_schedule *schedule, int kind, rp_data data, int peer)
{
    step *added = add(schedule, kind);
    added->data = data;
    added->peer = peer;
    added->tag = schedule->tag;
    rp_retain(data.type);
    return added;
}

void rp_schedule_send(rp_schedule *schedule, rp_data data, int destination)
{
    if (schedule->request) add_with(schedule, SEND, data, destination);
    else send_now(schedule, data, destination, schedule->tag);
}

void rp_schedule_receive(rp_schedule *schedule, rp_data data, int source)
{
    if (schedule->request) add_with(schedule, RECEIVE, data, source);
    else start_message(schedule, false, data.base, data.count, data.type, source, schedule->tag);
}

void rp_schedule_wait(rp_schedule *schedule)
{
    if (schedule->request) add(schedule, WAIT);
    else if (!schedule->is_idle) rp_progress_until(&schedule->is_idle);
}

void rp_schedule_await(rp_schedule *schedule, rp_data data, int source)
{
    if (schedule->request) {
        add_with(schedule, RECEIVE, data, source);
    } else {
        rp_request receive;
        rp_receive_blocking(&receive, data, source, schedule->tag, schedule->comm, schedule->channel);
        note_outcome(schedule, &receive, true);
    }
    rp_schedule_wait(schedule);
}

void rp_schedule_copy(rp_schedule *schedule, rp_data from, rp_data to)
{
    if (!schedule->request) return copy_now(schedule, from, to);
    add_with(schedule, COPY, to, 0)->other = from;
    rp_retain(from.type);
}

void rp_schedule_reduce(rp_schedule *schedule, rp_op *op, const char *left, char *right, rp_data out)
{
    if (!schedule->op) schedule->op = rp_retain(op);
    if (!schedule->request) return rp_op_apply(op, left, right, out);
    step *added = add_with(schedule, REDUCE, out, 0);
    added->other.base = (char *)left;
    added->right = right;
}

/* A long value is better fetched whole over a network, which needs no frames for that. Either way gives the same bits.
 */
static inline bool combines_on_arrival(const rp_schedule *schedule, rp_data out, int peer)
{
    const rp_link *link = rp_fabric.links[rp_group_member(schedule->comm->peers, peer)];
    return !schedule->op->function && out.type->dense &&
           (rp_data_size(out) <= SHORT_OPERAND || (link && link->copy_threshold));
}

void rp_schedule_combine(rp_schedule *schedule, rp_op *op, char *ours, rp_data out, int peer, bool theirs_is_left)
{
    if (!schedule->op) schedule->op = rp_retain(op);
    if (rp_likely(combines_on_arrival(schedule, out, peer))) {
        if (!schedule->request)
            return rp_schedule_await(schedule, combining_into(schedule, ours, out, theirs_is_left), peer);
        add_with(schedule, theirs_is_left ? COMBINE_LEFT : COMBINE_RIGHT, out, peer)->right = ours;
        return rp_schedule_wait(schedule);
    }
    bool needs_room = ours == out.base || (op->function && theirs_is_left);
    if (needs_room && schedule->operand.count < out.count)
        schedule->operand = rp_schedule_scratch(schedule, out.count, out.type);
    char *theirs = needs_room ? schedule->operand.base : out.base;
    rp_schedule_await(schedule, RP_DATA(theirs, out.count, out.type), peer);
    rp_schedule_reduce(schedule, op, theirs_is_left ? theirs : ours, theirs_is_left ? ours : theirs, out);
}

void *rp_schedule_allocate(rp_schedule *schedule, size_t size)
{
    size = (size + alignof(max_align_t) - 1) & -alignof(max_align_t);
    if (size <= SMALL_SCRATCH - schedule->small_used) return schedule->small + (schedule->small_used += size) - size;
    return rp_scratch_take(&schedule->blocks, size);
}

rp_data rp_schedule_scratch(rp_schedule *schedule, int64_t count, rp_datatype *type)
{
    rp_footprint footprint = rp_get_footprint(count, type);
    return (rp_data){(char *)rp_schedule_allocate(schedule, footprint.size) - footprint.offset, count, type};
}

void rp_schedule_hold(rp_schedule *schedule, rp_comm *comm) { schedule->held = rp_retain(comm); }

int rp_schedule_launch(rp_schedule *schedule, rp_status *status)
{
    if (schedule->request) return rp_request_launch(schedule->request, status, schedule->form);
    rp_schedule_wait(schedule);
    if (status) *status = schedule->status;
    int error = rp_unlikely(schedule->status.error) ? rp_status_explain(&schedule->status, schedule->comm) : RP_SUCCESS;
    retire(schedule);
    return error;
}
