#include "runtime/net/dial.h"

#include "runtime/loop.h"
#include "runtime/net/card.h"
#include "util/file.h"
#include "util/memory.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>

/* The head start of each address over the next, and the pause before calling a busy daemon again. */
static const double STAGGER = 0.25;

typedef struct call call;

typedef struct {
    call *call;
    int fd, error;
    struct event *readable;
    rp_handshake handshake;
    size_t have;
    bool greeted;
} attempt;

struct call {
    rp_json *card;
    rp_purpose purpose;
    rp_dialled *done;
    void *context;
    rp_way *ways;
    attempt *attempts; /* one for each way */
    size_t count, started;
    struct event *next, *overdue;
};

static void abandon(attempt *given_up, int error)
{
    given_up->error = error;
    rp_event_free(&given_up->readable);
    rp_close(&given_up->fd);
}

static void finish(call *ended, int fd, const char *failure)
{
    for (size_t i = 0; i < ended->started; i++) abandon(&ended->attempts[i], 0);
    rp_event_free(&ended->next);
    rp_event_free(&ended->overdue);
    ended->done(ended->context, fd, failure);
    json_object_put(ended->card);
    free(ended->ways);
    free(ended->attempts);
    free(ended);
}

static void give_up(void *context)
{
    call *failed = context;
    rp_why why = {.text = "it has no address that leads there from here"};
    for (size_t i = 0; i < failed->started; i++) {
        int error = failed->attempts[i].error;
        rp_explain(&why, "%s%s%s port %d: %s", i ? why.text : "", i ? ", " : "", rp_way_name(&failed->ways[i]),
                   (int)rp_json_int(failed->card, "port"),
                   error == EPROTO ? "something else answers there" : strerror(error ? error : ETIMEDOUT));
    }
    finish(failed, -1, why.text);
}

static void fail(attempt *failed, int error)
{
    abandon(failed, error);
    if (failed->greeted) failed->call->started = 0;
    rp_timer_start(failed->call->next, failed->greeted ? STAGGER : 0);
}

static void request(attempt *winner)
{
    call *current = winner->call;
    rp_handshake *handshake = &winner->handshake;
    winner->greeted = true;
    event_del(current->next);
    for (size_t i = 0; i < current->started; i++) {
        if (&current->attempts[i] < winner) rp_way_demote(&current->ways[i]);
        if (&current->attempts[i] != winner) abandon(&current->attempts[i], 0);
    }
    randombytes_buf(handshake->request.nonce, sizeof handshake->request.nonce);
    handshake->request.purpose = current->purpose;
    rp_handshake_sign(handshake, handshake->request.signature);
    if (!rp_handshake_write(winner->fd, &handshake->request, sizeof handshake->request)) fail(winner, errno);
}

static void on_readable(void *context)
{
    attempt *heard = context;
    rp_handshake *handshake = &heard->handshake;
    int whole = heard->greeted
                    ? rp_handshake_read(heard->fd, &handshake->verdict, sizeof handshake->verdict, &heard->have)
                    : rp_handshake_read(heard->fd, &handshake->greeting, sizeof handshake->greeting, &heard->have);
    if (whole <= 0) return whole ? fail(heard, errno) : (void)0;
    if (!heard->greeted) {
        bool wanted =
            !strncmp(handshake->greeting.identity, rp_json_text(heard->call->card, "identity"), RP_TOKEN_SIZE);
        return wanted ? request(heard) : fail(heard, EPROTO);
    }
    if (!rp_handshake_verify(handshake, handshake->verdict.signature)) return fail(heard, EPROTO);
    int fd = handshake->verdict.accepted ? heard->fd : -1;
    if (fd >= 0) heard->fd = -1;
    finish(heard->call, fd, NULL);
}

static void try_next(void *context)
{
    call *current = context;
    if (current->started == current->count) {
        for (size_t i = 0; i < current->count; i++)
            if (current->attempts[i].fd >= 0) return;
        return give_up(current);
    }
    const rp_address *address = &current->ways[current->started].address;
    attempt *made = &current->attempts[current->started++];
    *made = (attempt){current, .fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
    setsockopt(made->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (made->fd < 0 || (connect(made->fd, &address->any, sizeof *address) && errno != EINPROGRESS))
        return fail(made, errno);
    made->readable = rp_watch_new(made->fd, EV_READ, on_readable, made);
    rp_event_enable(made->readable, true);
    rp_timer_start(current->next, STAGGER);
}

void rp_dial(rp_json *card, rp_purpose purpose, rp_dialled *done, void *context)
{
    call *made = RP_NEW(call);
    *made = (call){json_object_get(card),
                   purpose,
                   done,
                   context,
                   .next = rp_timer_new(try_next, made),
                   .overdue = rp_timer_new(give_up, made)};
    made->ways = rp_card_ways(card, &made->count);
    made->attempts = rp_zalloc(made->count, sizeof *made->attempts);
    rp_timer_start(made->overdue, rp_handshake_patience());
    rp_timer_start(made->next, 0);
}
