/* The transport from a rank to itself: a queue of frames on the heap. */
#include "transport/transport.h"

#include "util/list.h"

#include <string.h>

enum { FRAME_LIMIT = 64 << 10, QUEUE_LIMIT = 64 };

typedef struct {
    rp_item item;
    size_t size;
    char bytes[];
} frame;

static struct {
    int rank, queued;
    rp_deliver *deliver;
    rp_list queue;
} self;

static void *claim(rp_link *link, size_t size)
{
    (void)link;
    if (self.queued == QUEUE_LIMIT) return NULL;
    frame *claimed = rp_alloc(sizeof *claimed + size);
    claimed->size = size;
    rp_list_append(&self.queue, &claimed->item);
    return claimed->bytes;
}

static void post(rp_link *link)
{
    (void)link;
    self.queued++;
}

static rp_copied copy(rp_link *link, bool writing, void *local, const rp_window *window, uint64_t offset, size_t size)
{
    (void)link;
    void *other = (void *)(uintptr_t)(window->address + offset);
    memmove(writing ? other : local, writing ? local : other, size);
    return RP_COPY_DONE;
}

static int attach(const rp_site *site, rp_why *why)
{
    (void)why;
    self.rank = site->rank;
    self.deliver = site->deliver;
    return 1;
}

static rp_link *connect_to(int rank)
{
    static rp_link link = {.claim = claim, .post = post, .copy = copy, .frame_limit = FRAME_LIMIT};
    return rank == self.rank ? &link : NULL;
}

static bool poll_queue(void)
{
    if (!self.queued) return false;
    RP_AUTO frame *oldest = RP_CONTAINER(rp_list_take(&self.queue), frame, item);
    self.queued--;
    self.deliver(self.rank, oldest->bytes, oldest->size);
    return true;
}

static void drain(void)
{
    while (poll_queue()) continue;
}

const rp_transport rp_self_transport = {
    .names = "self",
    .help = "from a rank to itself; always on",
    .attach = attach,
    .connect = connect_to,
    .poll = poll_queue,
    .drain = drain,
    .detach = drain,
};
