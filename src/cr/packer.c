#include "cr/checksum.h"
#include "cr/pack.h"
#include "cr/spool.h"
#include "util/fault.h"
#include "util/file.h"
#include "util/memory.h"

#include <blosc.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    BORROWED_LIMIT = 15,     /* packs of earlier snapshots */
    ELEMENT_SIZE = 8,        /* the bytes of numbers are regrouped before they are compressed */
    LONGEST_ABSTENTION = 32, /* chunks that are not even tried, after one that did not compress */
    RELEASE_STEP = 32 << 20,
    SMALLEST_RELEASE = 1 << 20,
};

typedef struct {
    rp_index *index;
    bool only_urgent;
    const rp_chunk_source *source;
    const char *snapshot;
    rp_chunk *known; /* the base's chunks that can be used, by their hashes, with our numbers for their packs */
    size_t known_count;
    rp_spool *spool;

    pthread_mutex_t lock;
    pthread_cond_t progress;
    size_t next;
    bool *read; /* by chunk */
    bool failed;
    rp_why *why;
} packer;

static int by_hash(const void *a, const void *b) { return memcmp(a, b, sizeof((rp_chunk *)a)->hash); }

static int number_of(const rp_json *packs, const rp_json *wanted)
{
    RP_JSON_EACH (pack, packs)
        if (!strcmp(rp_json_text(pack, "name"), rp_json_text(wanted, "name"))) return (int)pack_at;
    return -1;
}

static int64_t bytes_used(const rp_index *index, size_t pack)
{
    int64_t used = 0;
    for (size_t i = 0; i < index->count; i++) used += index->chunks[i].pack == pack ? index->chunks[i].stored : 0;
    return used;
}

/* A pack that the base used less than half of is left behind, so that its space can come free. So are all where the
 * file system has no hard links. */
static void borrow(packer *work, const char *base_snapshot, const rp_index *base)
{
    size_t pack_count = rp_json_length(base->packs);
    RP_AUTO int *numbers = rp_zalloc(pack_count + 1, sizeof *numbers);

    for (size_t i = pack_count; i--;) {
        rp_json *pack = rp_json_at(base->packs, i);
        RP_AUTO char *old = rp_pack_path(base_snapshot, pack);
        RP_AUTO char *new = rp_pack_path(work->snapshot, pack);
        if (number_of(work->index->packs, pack) < 0 && 2 * bytes_used(base, i) >= rp_json_int(pack, "size") &&
            rp_json_length(work->index->packs) <= BORROWED_LIMIT && !link(old, new))
            rp_json_push(work->index->packs, json_object_get(pack));
        numbers[i] = number_of(work->index->packs, pack);
    }
    work->known = rp_alloc(base->count * sizeof(rp_chunk) + 1);
    for (const rp_chunk *each = base->chunks; each < base->chunks + base->count; each++)
        if (each->stored && numbers[each->pack] > 0)
            (work->known[work->known_count++] = *each), work->known[work->known_count - 1].pack = numbers[each->pack];
    qsort(work->known, work->known_count, sizeof(rp_chunk), by_hash);
}

typedef struct {
    char *batch, *spare;
    size_t filled;
    rp_chunk **placed; /* in the batch, with offsets from its start */
    size_t placed_count;
    int abstention, skips_left;
} hands;

/* Compression has to save a quarter to be worth its time. */
static void compress(hands *own, rp_chunk *chunk, char *bytes)
{
    if (own->skips_left) return (void)own->skips_left--;
    int size = blosc_compress_ctx(1, BLOSC_SHUFFLE, ELEMENT_SIZE, chunk->size, bytes, own->spare,
                                  (size_t)chunk->size / 4 * 3, BLOSC_LZ4_COMPNAME, 0, 1);
    own->skips_left = own->abstention =
        size > 0 || chunk->size < RP_CHUNK_LIMIT ? 0 : RP_MIN(2 * own->abstention + 1, LONGEST_ABSTENTION);
    if (size <= 0) return;
    chunk->kind = RP_CHUNK_COMPRESSED;
    chunk->check = XXH3_64bits(memcpy(bytes, own->spare, size), chunk->stored = size);
}

static int take_chunk(const packer *work, hands *own, rp_chunk *chunk, rp_why *why)
{
    char *bytes = own->batch + own->filled;
    if (work->source->read(work->source->context, chunk, bytes, why)) return -1;
    if (!*bytes && !memcmp(bytes, bytes + 1, chunk->size - 1)) return chunk->kind = RP_CHUNK_ZERO, 0;
    rp_hash_of(bytes, chunk->size, chunk->hash);
    const rp_chunk *same = bsearch(chunk, work->known, work->known_count, sizeof *chunk, by_hash);
    if (same && same->size == chunk->size) {
        chunk->offset = same->offset, chunk->check = same->check, chunk->stored = same->stored;
        chunk->pack = same->pack, chunk->kind = same->kind;
        return 0;
    }
    chunk->kind = RP_CHUNK_RAW;
    chunk->stored = chunk->size;
    chunk->offset = own->filled;
    compress(own, chunk, bytes);
    own->filled += chunk->stored;
    RP_APPEND(own->placed, own->placed_count, chunk);
    return 0;
}

static void hand_in(packer *work, hands *own)
{
    off_t offset = rp_spool_put(work->spool, own->batch, own->filled);
    for (size_t i = 0; i < own->placed_count; i++) own->placed[i]->offset += offset;
    free(own->placed);
    own->batch = NULL, own->placed = NULL;
    own->placed_count = own->filled = 0;
}

/* Takes the next stretch of chunks. Returns false when there is none. */
static bool next_stretch(packer *work, size_t *first, size_t *end, const rp_why *failure)
{
    enum { STRETCH = RP_PACK_BUFFER / RP_CHUNK_LIMIT };
    pthread_mutex_lock(&work->lock);
    if (failure && !work->failed) *work->why = *failure, work->failed = true;
    memset(work->read + *first, true, *end - *first);
    *first = work->next;
    *end = work->next = work->failed ? *first : RP_MIN(*first + STRETCH, work->index->count);
    if (*first == *end || *first % (RELEASE_STEP / RP_CHUNK_LIMIT) == 0) pthread_cond_signal(&work->progress);
    pthread_mutex_unlock(&work->lock);
    return *first < *end;
}

static void *pack(void *context)
{
    packer *work = context;
    RP_AUTO char *spare = rp_alloc(RP_CHUNK_LIMIT);
    hands own = {.spare = spare};
    rp_why why = {.text = ""};
    bool failed = false;
    size_t first = 0, end = 0;
    while (next_stretch(work, &first, &end, failed ? &why : NULL)) {
        for (rp_chunk *chunk = work->index->chunks + first; chunk < work->index->chunks + end && !failed; chunk++) {
            if (chunk->kind != RP_CHUNK_PENDING || (work->only_urgent && !chunk->urgent)) continue;
            if (own.filled + chunk->size > RP_PACK_BUFFER) hand_in(work, &own);
            failed = !(own.batch || (own.batch = rp_spool_take(work->spool))) || take_chunk(work, &own, chunk, &why);
        }
    }
    if (own.batch) hand_in(work, &own);
    return NULL;
}

/* Each page that the source still holds may cost the program a copy, so reading runs ahead of the disk. */
static void release_as_read(void *context)
{
    packer *work = context;
    const rp_chunk *chunks = work->index->chunks;
    for (size_t first = 0, end; first < work->index->count; first = end) {
        uint64_t size = 0;
        for (end = first; end < work->index->count && size < RELEASE_STEP && chunks[end].part == chunks[first].part &&
                          chunks[end].from == chunks[first].from + size;
             end++)
            size += chunks[end].size;
        if (size < SMALLEST_RELEASE) continue;
        pthread_mutex_lock(&work->lock);
        while (!work->failed && memchr(work->read + first, false, end - first))
            pthread_cond_wait(&work->progress, &work->lock);
        bool failed = work->failed;
        pthread_mutex_unlock(&work->lock);
        if (!failed && work->source->release(work->source->context, chunks[first].part, chunks[first].from, size))
            rp_spool_widen(work->spool, size);
    }
}

int rp_pack_store(const char *snapshot, rp_index *index, bool only_urgent, const char *base_snapshot,
                  const rp_index *base, const rp_chunk_source *source, rp_why *why)
{
    RP_AUTO_FD int fd = rp_pack_open(snapshot, rp_json_at(index->packs, 0), O_WRONLY | O_CREAT, why);
    if (fd < 0) return -1;
    RP_AUTO bool *read = rp_zalloc(index->count + 1, sizeof *read);
    packer work = {index,
                   only_urgent,
                   source,
                   snapshot,
                   .spool = rp_spool_open(fd, rp_pack_threads()),
                   PTHREAD_MUTEX_INITIALIZER,
                   PTHREAD_COND_INITIALIZER,
                   .read = read,
                   .why = why};
    if (!work.spool) return rp_fail(why, "cannot start a thread; raise ulimit -u");
    borrow(&work, base_snapshot, base);
    rp_pack_run(rp_pack_threads(), pack, source->release ? release_as_read : NULL, &work);
    free(work.known);
    errno = rp_spool_close(work.spool);
    if (errno) return rp_fail(why, "cannot write to %s: %m", snapshot);
    return work.failed ? -1 : 0;
}

/* A few chunks must not keep a large pack alive, so they are copied to the end of our own. */
static int take_over_remnants(const char *snapshot, const rp_index *index, int own, rp_why *why)
{
    RP_JSON_EACH (pack, index->packs) {
        if (!pack_at || 4 * bytes_used(index, pack_at) >= rp_json_int(pack, "size")) continue;
        RP_AUTO char *path = rp_pack_path(snapshot, pack), *bytes = rp_alloc(RP_CHUNK_LIMIT);
        RP_AUTO_FD int old = open(path, O_RDONLY | O_CLOEXEC);
        if (old < 0) return rp_fail(why, "cannot copy from %s: %m", path);
        for (rp_chunk *chunk = index->chunks; chunk < index->chunks + index->count; chunk++) {
            if (chunk->pack != pack_at) continue;
            errno = ENODATA; /* unless a call fails */
            off_t end = lseek(own, 0, SEEK_END);
            if (end < 0 || pread(old, bytes, chunk->stored, (off_t)chunk->offset) != chunk->stored ||
                rp_write_all(own, bytes, chunk->stored))
                return rp_fail(why, "cannot copy from %s: %m", path);
            chunk->pack = 0, chunk->offset = end;
        }
    }
    return 0;
}

/* Unlinks the borrowed packs that no chunk came from, and numbers the others anew. */
static rp_json *packs_in_use(const char *snapshot, const rp_index *index)
{
    rp_json *packs = json_object_new_array();
    RP_AUTO int *numbers = rp_zalloc(rp_json_length(index->packs), sizeof *numbers);
    for (size_t i = 0; i < index->count; i++) numbers[index->chunks[i].pack] = true;
    RP_JSON_EACH (pack, index->packs) {
        RP_AUTO char *path = rp_pack_path(snapshot, pack);
        if (pack_at && !numbers[pack_at]) unlink(path);
        else numbers[pack_at] = (int)rp_json_length(packs), rp_json_push(packs, json_object_get(pack));
    }
    for (rp_chunk *chunk = index->chunks; chunk < index->chunks + index->count; chunk++)
        chunk->pack = numbers[chunk->pack];
    return packs;
}

int rp_pack_seal(const char *snapshot, const rp_index *index, rp_json *record, rp_why *why)
{
    rp_json *place = json_object_new_object(), *own = rp_json_at(index->packs, 0);
    rp_json_set(record, "index", place);
    RP_AUTO char *path = rp_pack_path(snapshot, own);
    RP_AUTO_FD int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0) return rp_fail(why, "cannot write %s: %m", path);
    if (take_over_remnants(snapshot, index, fd, why)) return -1;
    rp_json_set(record, "packs", packs_in_use(snapshot, index));
    size_t size = index->count * sizeof(rp_chunk);
    off_t offset = lseek(fd, 0, SEEK_END);
    if (rp_fault("seal", why)) return -1;
    if (offset < 0 || rp_write_all(fd, index->chunks, size) || fsync(fd))
        return rp_fail(why, "cannot write %s: %m", path);
    rp_checksum sum = rp_checksum_of(index->chunks, size);
    rp_json_set(place, "offset", offset);
    rp_json_set(place, "count", index->count);
    rp_json_set(place, "checksum", sum.text);
    rp_json_set(own, "size", offset + size);
    return 0;
}
