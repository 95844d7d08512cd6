/* The transport between ranks of one host.
 *
 * Each rank has an inbox in one shared file: a common ring that anyone may write to, and a fixed number of lanes.
 * A peer that writes often takes a lane for itself, and then needs no atomic instruction. So memory grows with
 * the number of ranks, not of pairs, and polling costs the same however many ranks there are. */
#include "transport/cma.h"
#include "transport/ring.h"
#include "transport/transport.h"
#include "util/counters.h"
#include "util/memory.h"
#include "util/params.h"
#include "util/process.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LANES = 16, FRAMES_BEFORE_LANE = 16, COPY_THRESHOLD = 32 << 10, LOCAL_LIMIT = UINT16_MAX };

/* A longer frame takes its writer so long that the reader would keep taking the lines away. */
enum { LONGEST_EXPECTED = 1280 };

typedef struct {
    rp_cma_card card;
    _Atomic bool attached; /* the card has been filled in */
    _Atomic uint32_t lanes_taken;
    rp_ring common, lanes[];
} inbox;

typedef struct {
    rp_link link;
    rp_ring_writer writer;
    inbox *inbox;
    rp_gauge gauge;
    int frames; /* sent through the common ring */
    int lane;   /* taken and not yet announced, or -1 */
    bool verified;
} peer;

static struct {
    rp_ring_reader readers[1 + LANES]; /* the common ring, then the lanes that were announced */
    int reader_count;
    rp_deliver *deliver;
    int *ranks, count, index; /* the ranks of this host, and our place among them */
    peer **peers;
    char *memory;
    size_t inbox_size;
    uint32_t lane_count;
    bool cma, crowded;

    /* In a conversation, the next frame is likely to be like the last. In a stream, fetching it early only takes lines
     * from its writer. */
    bool has_spoken; /* since the last frame came */
    const rp_ring_reader *expected_in;
    size_t expected_size; /* 0: nothing is expected */
} shm;

static inbox *inbox_of(int index) { return (inbox *)(shm.memory + index * shm.inbox_size); }

static peer *peer_of(rp_link *link) { return RP_CONTAINER(link, peer, link); }

static void *claim_lane(rp_link *link, size_t size) { return rp_ring_claim(&peer_of(link)->writer, size); }

static void post(rp_link *link)
{
    rp_ring_post(&peer_of(link)->writer);
    rp_counters.sm_bytes += peer_of(link)->writer.size;
    shm.has_spoken = true;
}

/* An empty frame in the common ring names the lane, so the reader turns to it only after all that came before. */
static bool announce_lane(peer *to)
{
    uint32_t *lane = rp_ring_claim_shared(&to->writer, 0);
    if (!lane) return false;
    *lane = to->lane;
    rp_ring_post(&to->writer);
    to->writer = (rp_ring_writer){.ring = &to->inbox->lanes[to->lane], .name = shm.index};
    to->link.claim = claim_lane;
    return true;
}

static void *claim_common(rp_link *link, size_t size)
{
    peer *to = peer_of(link);
    if (to->frames <= FRAMES_BEFORE_LANE && to->frames++ == FRAMES_BEFORE_LANE) {
        uint32_t lane = atomic_fetch_add(&to->inbox->lanes_taken, 1);
        if (lane < shm.lane_count) to->lane = (int)lane;
    }
    if (to->lane < 0) return rp_ring_claim_shared(&to->writer, size);
    return announce_lane(to) ? claim_lane(link, size) : NULL;
}

static rp_copied copy(rp_link *link, bool writing, void *local, const rp_window *window, uint64_t offset, size_t size)
{
    peer *other = peer_of(link);
    if (!other->verified && !other->inbox->attached) return RP_COPY_LATER;
    if (!other->verified && !(other->verified = rp_cma_verify(&other->inbox->card))) link->copy = NULL;
    if (!other->verified || !rp_process_copy(other->inbox->card.pid, writing, local, window->address + offset, size))
        return RP_COPY_NEVER;
    rp_counters.sm_bytes += size;
    return RP_COPY_DONE;
}

static int index_of(int rank)
{
    const int *found = bsearch(&rank, shm.ranks, shm.count, sizeof rank, rp_compare_ints);
    return found ? (int)(found - shm.ranks) : -1;
}

static int attach(const rp_site *site, rp_why *why)
{
    if (site->local_count < 2) return 0;
    if (site->local_count > LOCAL_LIMIT) return rp_fail(why, "one host can hold at most %d ranks", LOCAL_LIMIT);
    shm.count = site->local_count;
    shm.lane_count = RP_MIN(LANES, shm.count - 1);
    size_t page = sysconf(_SC_PAGESIZE);
    shm.inbox_size = (sizeof(inbox) + shm.lane_count * sizeof(rp_ring) + page - 1) & -page;

    /* Every rank sets the same size, so none has to wait for another. */
    size_t size = shm.count * shm.inbox_size;
    if (ftruncate(site->shared_memory, (off_t)size) ||
        (shm.memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, site->shared_memory, 0)) == MAP_FAILED)
        return rp_fail(why, "cannot map %zu bytes of shared memory: %m; check ulimit -v and ulimit -f", size);
    madvise(shm.memory, size, MADV_DONTFORK);

    shm.ranks = rp_memdup(site->local_ranks, shm.count * sizeof *shm.ranks);
    shm.peers = rp_zalloc(shm.count, sizeof(peer *));
    shm.index = index_of(site->rank);
    shm.deliver = site->deliver;
    shm.readers[0] = (rp_ring_reader){.ring = &inbox_of(shm.index)->common};
    shm.reader_count = 1;
    shm.crowded = site->crowded;
    shm.cma = !strcmp(rp_params.btl_sm_single_copy_mechanism, "cma");
    if (shm.cma) inbox_of(shm.index)->card = rp_cma_open(site->daemon);
    inbox_of(shm.index)->attached = true;
    return 1;
}

static rp_link *connect_to(int rank)
{
    int index = index_of(rank);
    if (index < 0) return NULL;
    peer *to = shm.peers[index] = RP_NEW(peer);
    /* Ranks that share processors seldom run together, so they cannot share a copy. */
    to->link = (rp_link){claim_common,
                         post,
                         shm.cma ? copy : NULL,
                         RP_RING_FRAME_LIMIT,
                         .copy_threshold = shm.crowded ? 0 : COPY_THRESHOLD,
                         shm.crowded ? NULL : &to->gauge,
                         .is_local = true};
    to->inbox = inbox_of(index);
    to->writer = (rp_ring_writer){.ring = &to->inbox->common, .name = shm.index};
    to->lane = -1;
    return &to->link;
}

static inline void expect_another(const rp_ring_reader *reader, size_t size)
{
    bool likely = size > RP_RING_INLINE && size <= LONGEST_EXPECTED && shm.has_spoken && !shm.crowded;
    shm.expected_in = reader, shm.expected_size = likely ? size : 0;
    shm.has_spoken = false;
}

/* Takes one frame from each ring, so that a program that is about to post a receive finds its message still here. */
static bool poll_rings(void)
{
    bool happened = false;
    if (shm.expected_size) rp_ring_expect(shm.expected_in, shm.expected_size);
    for (rp_ring_reader *reader = shm.readers; reader < shm.readers + shm.reader_count; reader++) {
        const rp_slot *slot = rp_ring_peek(reader);
        if (!slot) continue;
        /* A message is often answered, and winning the answer's line takes longer than all the code in between. */
        const peer *sender = shm.peers[slot->writer];
        if (sender) rp_ring_anticipate(&sender->writer);
        expect_another(reader, slot->size);
        const void *frame = rp_ring_take(reader, slot);
        if (rp_likely(slot->size)) {
            shm.deliver(shm.ranks[slot->writer], frame, slot->size);
        } else {
            rp_ring *lane = &inbox_of(shm.index)->lanes[*(const uint32_t *)frame];
            shm.readers[shm.reader_count++] = (rp_ring_reader){.ring = lane};
        }
        rp_ring_release(reader);
        happened = true;
    }
    return happened;
}

static void drain(void)
{
    while (poll_rings()) continue;
}

static void detach(void)
{
    munmap(shm.memory, shm.count * shm.inbox_size);
    for (int i = 0; i < shm.count; i++) free(shm.peers[i]);
    free(shm.peers);
    free(shm.ranks);
    memset(&shm, 0, sizeof shm);
}

const rp_transport rp_shm_transport = {
    .names = "sm,vader",
    .help = "shared memory between the ranks of one host",
    .attach = attach,
    .connect = connect_to,
    .poll = poll_rings,
    .drain = drain,
    .detach = detach,
};
