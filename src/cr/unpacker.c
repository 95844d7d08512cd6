#include "cr/checksum.h"
#include "cr/pack.h"
#include "util/file.h"
#include "util/memory.h"

#include <blosc.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

enum { WAITING_THREADS = 2 }; /* for the disk, while the others work */

typedef struct {
    const char *snapshot;
    const rp_index *index;
    const rp_chunk_sink *sink;
    rp_chunk *wanted; /* in the order of the packs */
    size_t count;
    int *fds;

    pthread_mutex_t lock;
    size_t next;
    bool failed;
    rp_why *why;
} unpacker;

static int by_place(const void *first, const void *second)
{
    const rp_chunk *a = first, *b = second;
    return a->pack != b->pack ? a->pack - b->pack : (a->offset > b->offset) - (a->offset < b->offset);
}

/* Takes the next chunks that one read can fetch. Returns false when there are none. */
static bool next_batch(unpacker *work, const rp_chunk **first, const rp_chunk **end, const rp_why *failure)
{
    pthread_mutex_lock(&work->lock);
    if (failure && !work->failed) *work->why = *failure, work->failed = true;
    *first = *end = work->wanted + work->next;
    while (!work->failed && *end < work->wanted + work->count && (*end)->pack == (*first)->pack &&
           (*end)->offset + (*end)->stored - ((*first)->offset & -RP_PACK_ALIGNMENT) <= RP_PACK_BUFFER)
        ++*end, work->next++;
    pthread_mutex_unlock(&work->lock);
    return *first < *end;
}

/* Nothing is decompressed before it has been verified. */
static const char *decode(const rp_chunk *chunk, const char *stored, char *spare)
{
    uint64_t hash[2];
    if (chunk->kind == RP_CHUNK_RAW)
        return rp_hash_of(stored, chunk->size, hash), memcmp(hash, chunk->hash, sizeof hash) != 0 ? NULL : stored;
    return XXH3_64bits(stored, chunk->stored) == chunk->check &&
                   blosc_decompress_ctx(stored, spare, chunk->size, 1) == (int)chunk->size
               ? spare
               : NULL;
}

static int fetch_batch(const unpacker *work, const rp_chunk *first, const rp_chunk *end, char *batch, char *spare,
                       rp_why *why)
{
    RP_AUTO char *path = rp_pack_path(work->snapshot, rp_json_at(work->index->packs, first->pack));
    off_t start = (off_t)first->offset & -RP_PACK_ALIGNMENT;
    ssize_t needed = (ssize_t)(end[-1].offset + end[-1].stored) - start,
            size = (needed + RP_PACK_ALIGNMENT - 1) & -RP_PACK_ALIGNMENT;
    for (ssize_t done = 0, got; done < needed; done += got)
        if ((got = pread(work->fds[first->pack], batch + done, size - done, start + done)) <= 0)
            return got ? rp_fail(why, "cannot read %s: %m", path) : rp_fail_corrupt(why, path, "it ends early");
    if (!(fcntl(work->fds[first->pack], F_GETFL) & O_DIRECT))
        posix_fadvise(work->fds[first->pack], start, size, POSIX_FADV_DONTNEED);
    for (const rp_chunk *chunk = first; chunk < end; chunk++) {
        const char *bytes = decode(chunk, batch + chunk->offset - start, spare);
        if (!bytes) return rp_fail_corrupt(why, path, "the checksum is wrong at byte %ju", (uintmax_t)chunk->offset);
        if (work->sink->write(work->sink->context, chunk, bytes, why)) return -1;
    }
    return 0;
}

static void *unpack(void *context)
{
    RP_AUTO char *batch = rp_pack_buffer(), *spare = rp_alloc(RP_CHUNK_LIMIT);
    rp_why why;
    bool failed = false;
    for (const rp_chunk *first, *end; next_batch(context, &first, &end, failed ? &why : NULL);)
        failed = fetch_batch(context, first, end, batch, spare, &why);
    return NULL;
}

int rp_pack_fetch(const char *snapshot, const rp_index *index, const rp_chunk_sink *sink, rp_why *why)
{
    size_t pack_count = rp_json_length(index->packs);
    RP_AUTO rp_chunk *wanted = rp_alloc(index->count * sizeof *wanted + 1);
    RP_AUTO int *fds = rp_zalloc(pack_count, sizeof *fds);
    unpacker work = {snapshot, index, sink, wanted, 0, fds, PTHREAD_MUTEX_INITIALIZER, .why = why};
    for (const rp_chunk *chunk = index->chunks; chunk < index->chunks + index->count; chunk++)
        if (chunk->stored && sink->wants(sink->context, chunk)) wanted[work.count++] = *chunk;
    qsort(wanted, work.count, sizeof *wanted, by_place);
    for (size_t i = 0; i < pack_count; i++)
        work.failed |= (fds[i] = rp_pack_open(snapshot, rp_json_at(index->packs, i), O_RDONLY, why)) < 0;
    rp_pack_run(rp_pack_threads() + WAITING_THREADS, unpack, NULL, &work);
    for (size_t i = 0; i < pack_count; i++) rp_close(&fds[i]);
    return work.failed ? -1 : 0;
}
