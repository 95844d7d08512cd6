/* A rank's bytes in a snapshot: chunks, in packs. docs/snapshots.md has the format.
 *
 * A snapshot has a pack of its own for each rank, and hard links to those of earlier snapshots whose chunks it uses. So
 * each is whole by itself, and removing one frees just what no other needs. */
#ifndef RP_CR_PACK_H
#define RP_CR_PACK_H

#include "util/json.h"

#include <stdbool.h>
#include <sys/types.h>

enum { RP_CHUNK_LIMIT = 128 << 10, RP_PACK_ALIGNMENT = 4096, RP_PACK_BUFFER = 2 << 20 };

typedef enum { RP_CHUNK_PENDING, RP_CHUNK_ZERO, RP_CHUNK_RAW, RP_CHUNK_COMPRESSED } rp_chunk_kind;

/* As it is stored. */
typedef struct {
    uint64_t hash[2];  /* of its bytes */
    uint64_t from, to; /* where it is read for the snapshot, and where a restart puts it */
    uint64_t offset;   /* in its pack */
    uint64_t check;    /* of its compressed bytes */
    uint32_t size, stored;
    uint32_t part; /* what it is a part of; the caller's number */
    uint16_t pack;
    uint8_t kind;
    uint8_t urgent; /* it must be stored before the rank goes on */
} rp_chunk;

typedef struct {
    rp_chunk *chunks;
    size_t count;
    rp_json *packs; /* each with "name" and "size"; the first is the snapshot's own */
} rp_index;

#define RP_AUTO_INDEX __attribute__((cleanup(rp_index_free)))
void rp_index_free(rp_index *index);

/* Reads the index that a rank's record points to, and checks that its packs have their sizes. */
int rp_index_load(const char *snapshot, const rp_json *record, rp_index *index, rp_why *why);

/* The caller frees it. */
char *rp_pack_path(const char *snapshot, const rp_json *pack);

/* Opens a pack, past the page cache where the file system can. */
int rp_pack_open(const char *snapshot, const rp_json *pack, int flags, rp_why *why);

/* RP_PACK_BUFFER bytes, aligned for that. To be freed. */
char *rp_pack_buffer(void);

/* How many threads keep the processors that we may use busy, up to what a disk can feed. */
int rp_pack_threads(void);

/* Runs `task` in that many threads, and `meanwhile` (or NULL) in this one. */
void rp_pack_run(int count, void *(*task)(void *), void (*meanwhile)(void *), void *context);

/* In packer.c. */

typedef struct {
    /* Fetches a chunk's bytes. It is called from several threads. */
    int (*read)(void *context, const rp_chunk *chunk, char *bytes, rp_why *why);

    /* These bytes of a part have been read for good. Returns whether as many may wait for the disk in their place. It
     * is called from the caller's thread, and may be NULL. */
    bool (*release)(void *context, uint32_t part, uint64_t from, uint64_t size);
    void *context;
} rp_chunk_source;

/* Stores the pending chunks, or just the urgent ones. One that is in `base`, an index of the snapshot `base_snapshot`,
 * is not written again. */
int rp_pack_store(const char *snapshot, rp_index *index, bool only_urgent, const char *base_snapshot,
                  const rp_index *base, const rp_chunk_source *source, rp_why *why);

/* Appends the index to the snapshot's own pack, makes that durable, and makes the record point to it. */
int rp_pack_seal(const char *snapshot, const rp_index *index, rp_json *record, rp_why *why);

/* In unpacker.c. */

typedef struct {
    bool (*wants)(void *context, const rp_chunk *chunk);
    int (*write)(void *context, const rp_chunk *chunk, const char *bytes, rp_why *why); /* from several threads */
    void *context;
} rp_chunk_sink;

/* Reads and verifies the wanted chunks, and passes on those that are not zero. */
int rp_pack_fetch(const char *snapshot, const rp_index *index, const rp_chunk_sink *sink, rp_why *why);

#endif
