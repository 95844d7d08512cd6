#include "cr/pack.h"

#include "cr/checksum.h"
#include "util/file.h"
#include "util/memory.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_THREADS = 8 };

void rp_index_free(rp_index *index)
{
    free(index->chunks);
    json_object_put(index->packs);
    *index = (rp_index){0};
}

char *rp_pack_path(const char *snapshot, const rp_json *pack)
{
    return rp_format("%s/%s", snapshot, rp_json_text(pack, "name"));
}

int rp_pack_open(const char *snapshot, const rp_json *pack, int flags, rp_why *why)
{
    RP_AUTO char *path = rp_pack_path(snapshot, pack);
    int fd = open(path, flags | O_CLOEXEC, 0600);
    if (fd < 0) return rp_fail(why, "cannot open %s: %m", path);
    fcntl(fd, F_SETFL, O_DIRECT);
    return fd;
}

/* One huge page is quicker to make, and to write from, than many small ones. */
char *rp_pack_buffer(void)
{
    char *buffer = aligned_alloc(RP_PACK_BUFFER, RP_PACK_BUFFER);
    if (!buffer) rp_die("out of memory");
    madvise(buffer, RP_PACK_BUFFER, MADV_HUGEPAGE);
    return buffer;
}

int rp_pack_threads(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) ? MOST_THREADS : RP_MIN(CPU_COUNT(&allowed), MOST_THREADS);
}

void rp_pack_run(int count, void *(*task)(void *), void (*meanwhile)(void *), void *context)
{
    RP_AUTO pthread_t *threads = rp_zalloc(count, sizeof *threads);
    int started = 0;
    while (started < count && !pthread_create(&threads[started], NULL, task, context)) started++;
    if (!started) task(context);
    if (meanwhile) meanwhile(context);
    while (started) pthread_join(threads[--started], NULL);
}

int rp_index_load(const char *snapshot, const rp_json *record, rp_index *index, rp_why *why)
{
    const rp_json *place = rp_json_field(record, "index");
    *index = (rp_index){.count = rp_json_int(place, "count"), json_object_get(rp_json_field(record, "packs"))};
    RP_JSON_EACH (pack, index->packs) {
        RP_AUTO char *path = rp_pack_path(snapshot, pack);
        struct stat info;
        if (stat(path, &info)) return rp_fail_unreadable(why, path);
        if (info.st_size != rp_json_int(pack, "size"))
            return rp_fail_corrupt(why, path, "it has %jd bytes, not %jd", (intmax_t)info.st_size,
                                   (intmax_t)rp_json_int(pack, "size"));
    }
    RP_AUTO char *path = rp_pack_path(snapshot, rp_json_at(index->packs, 0));
    RP_AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    size_t size = 0;
    if (fd < 0 || lseek(fd, rp_json_int(place, "offset"), SEEK_SET) < 0 ||
        !(index->chunks = (rp_chunk *)rp_read_all(fd, SIZE_MAX, &size)))
        return rp_fail(why, "cannot read %s: %m", path);
    if (size != index->count * sizeof(rp_chunk) ||
        strcmp(rp_checksum_of(index->chunks, size).text, rp_json_text(place, "checksum")) != 0)
        return rp_fail_corrupt(why, path, "the checksum of its index is wrong");
    return 0;
}
