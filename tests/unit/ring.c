#include "unit.h"

#include "transport/ring.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>

enum { FRAMES = 30000, MOST_WRITERS = 4 };

static rp_ring ring;
static int writers;

static size_t size_of(int number) { return 1 + number * 2654435761U % (number % 5 ? 100 : RP_RING_FRAME_LIMIT); }

static void *write_frames(void *argument)
{
    rp_ring_writer *writer = argument;
    for (int number = 0; number < FRAMES; number++) {
        void *frame;
        while (!(frame = (writers > 1 ? rp_ring_claim_shared : rp_ring_claim)(writer, size_of(number)))) sched_yield();
        memset(frame, number + writer->name, size_of(number));
        rp_ring_post(writer);
    }
    return NULL;
}

PROPERTY(frames_arrive_whole_and_in_order_as_the_counts_wrap, 8)
{
    const rp_cursor start = {-(uint32_t)(2 + draw(FRAMES)), -(uint32_t)RP_RING_DATA};
    rp_ring_writer ends[MOST_WRITERS];
    pthread_t threads[MOST_WRITERS];
    int received[MOST_WRITERS] = {0}, count = writers = 1 + draw(MOST_WRITERS);
    ring.released = ring.claimed = start;
    for (int i = 0; i < RP_RING_SLOTS; i++) ring.slots[i].stamp = start.slot;
    for (int i = 0; i < count; i++) {
        ends[i] = (rp_ring_writer){&ring, start, start, .name = i};
        pthread_create(&threads[i], NULL, write_frames, &ends[i]);
    }
    rp_ring_reader reader = {&ring, start, start};
    for (int left = count * FRAMES; left; left--) {
        const rp_slot *slot;
        while (!(slot = rp_ring_peek(&reader))) sched_yield();
        const char *frame = rp_ring_take(&reader, slot);
        int number = received[slot->writer]++;
        REQUIRE(slot->size == size_of(number) && *frame == (char)(number + slot->writer));
        REQUIRE(!memcmp(frame, frame + 1, slot->size - 1));
        rp_ring_release(&reader);
    }
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
    ck_assert(!rp_ring_peek(&reader));
}
