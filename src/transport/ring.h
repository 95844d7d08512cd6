/* A ring of frames in shared memory, with one reader and one or many writers. All zeroes is an empty ring.
 *
 * Each frame takes one slot of a cache line, so a short frame costs the reader a single miss. A longer one also
 * takes the next stretch of the data area, which both sides work out from the sizes. The reader never writes to
 * a slot: a slot is full when its stamp is one more than the number of frames before it. */
#ifndef RP_TRANSPORT_RING_H
#define RP_TRANSPORT_RING_H

#include "util/cpu.h"
#include "util/status.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    RP_RING_SLOTS = 512,
    RP_RING_DATA = 256 << 10,
    RP_RING_INLINE = RP_CACHE_LINE - 8,
    RP_RING_FRAME_LIMIT = (16 << 10) + RP_CACHE_LINE,
};

typedef struct {
    _Atomic uint32_t stamp;
    uint16_t size, writer;
    char bytes[RP_RING_INLINE];
} rp_slot;

/* How many slots and data bytes have gone by. Both counts wrap. */
typedef struct {
    alignas(8) uint32_t slot;
    uint32_t data;
} rp_cursor;

typedef struct {
    /* Two lines apart, because processors fetch lines in pairs. */
    alignas(2 * RP_CACHE_LINE) _Atomic rp_cursor released; /* by the reader, lazily */
    alignas(2 * RP_CACHE_LINE) _Atomic rp_cursor claimed;  /* by the writers, if there are many */
    alignas(2 * RP_CACHE_LINE) rp_slot slots[RP_RING_SLOTS];
    char data[RP_RING_DATA];
} rp_ring;

typedef struct {
    rp_ring *ring;
    rp_cursor next, released; /* `released` is the last value seen */
    rp_slot *slot;            /* claimed and not yet posted */
    uint16_t size, name;      /* of that frame, and of this writer */
} rp_ring_writer;

typedef struct {
    rp_ring *ring;
    rp_cursor next, released;
} rp_ring_reader;

/* Moves the cursor past a frame and returns where the frame lies. A frame is never split at the end of the area. */
static inline char *rp_ring_step(rp_ring *ring, rp_cursor *cursor, size_t size)
{
    rp_slot *slot = &ring->slots[cursor->slot++ % RP_RING_SLOTS];
    if (size <= RP_RING_INLINE) return slot->bytes;
    uint32_t length = (size + RP_CACHE_LINE - 1) & -(size_t)RP_CACHE_LINE, at = cursor->data % RP_RING_DATA;
    if (at + length > RP_RING_DATA) cursor->data += RP_RING_DATA - at, at = 0;
    cursor->data += length;
    return ring->data + at;
}

static inline bool rp_ring_fits(rp_cursor end, rp_cursor released)
{
    return end.slot - released.slot <= RP_RING_SLOTS && end.data - released.data <= RP_RING_DATA;
}

/* For a ring's only writer. Returns NULL if the ring is full. */
static inline void *rp_ring_claim(rp_ring_writer *writer, size_t size)
{
    rp_cursor end = writer->next;
    char *frame = rp_ring_step(writer->ring, &end, size);
    if (rp_unlikely(!rp_ring_fits(end, writer->released))) {
        writer->released = atomic_load_explicit(&writer->ring->released, memory_order_acquire);
        if (!rp_ring_fits(end, writer->released)) return NULL;
    }
    writer->slot = &writer->ring->slots[writer->next.slot % RP_RING_SLOTS];
    writer->size = size;
    writer->next = end;
    return frame;
}

/* For one of many writers. */
static inline void *rp_ring_claim_shared(rp_ring_writer *writer, size_t size)
{
    for (;;) {
        /* Others move the ring on, so a value from an earlier call could be a whole wrap out of date. */
        writer->released = atomic_load_explicit(&writer->ring->released, memory_order_acquire);
        rp_cursor start = writer->next = atomic_load_explicit(&writer->ring->claimed, memory_order_relaxed);
        void *frame = rp_ring_claim(writer, size);
        if (!frame || atomic_compare_exchange_weak(&writer->ring->claimed, &start, writer->next)) return frame;
    }
}

/* Gets the next slot ready for a frame that is likely to follow soon. */
static inline void rp_ring_anticipate(const rp_ring_writer *writer)
{
    rp_cpu_prefetch_for_write(&writer->ring->slots[writer->next.slot % RP_RING_SLOTS]);
}

static inline void rp_ring_post(rp_ring_writer *writer)
{
    rp_slot *slot = writer->slot;
    slot->size = writer->size;
    slot->writer = writer->name;
    atomic_store_explicit(&slot->stamp, writer->next.slot, memory_order_release);
}

/* The slot of the next frame, or NULL if it has not been posted. */
static inline const rp_slot *rp_ring_peek(const rp_ring_reader *reader)
{
    rp_slot *slot = &reader->ring->slots[reader->next.slot % RP_RING_SLOTS];
    return atomic_load_explicit(&slot->stamp, memory_order_acquire) == reader->next.slot + 1 ? slot : NULL;
}

/* Fetches where a next frame of this size would lie. While the reader waits, that lets the frame's lines cross along
 * with its slot, and not after it. */
static inline void rp_ring_expect(const rp_ring_reader *reader, size_t size)
{
    const char *frame = rp_ring_step(reader->ring, &(rp_cursor){reader->next.slot, reader->next.data}, size);
    for (size_t ahead = 0; ahead < size; ahead += RP_CACHE_LINE) rp_cpu_prefetch(frame + ahead);
}

/* Returns the frame of the slot just seen. It stays valid until the next release. */
static inline const void *rp_ring_take(rp_ring_reader *reader, const rp_slot *slot)
{
    return rp_ring_step(reader->ring, &reader->next, slot->size);
}

/* Hands space back in batches. What is held back is never enough to keep a writer out. */
static inline void rp_ring_release(rp_ring_reader *reader)
{
    if (reader->next.slot - reader->released.slot < RP_RING_SLOTS / 8 &&
        reader->next.data - reader->released.data < RP_RING_DATA / 8)
        return;
    reader->released = reader->next;
    atomic_store_explicit(&reader->ring->released, reader->next, memory_order_release);
}

#endif
