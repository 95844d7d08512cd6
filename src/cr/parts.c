#include "cr/parts.h"

#include "cr/pagemap.h"
#include "cr/room.h"
#include "cr/twin.h"
#include "util/file.h"
#include "util/maps.h"
#include "util/memory.h"
#include "util/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SHORTEST_BULK = 64 << 10, THREAD_AREA = 8 << 10, AMPLE_ROOM = 1 << 30 };

static char *pages_name(size_t id) { return rp_format("pages-%zu.img", id); }

int rp_parts_divert_pages(const char *work, size_t count, rp_why *why)
{
    for (size_t id = 1; id <= count; id++) {
        RP_AUTO char *name = pages_name(id), *path = rp_format("%s/%s", work, name);
        if (symlink("/dev/null", path)) return rp_fail(why, "cannot create %s: %m", path);
    }
    return 0;
}

/* Chunks end at round addresses, so that they stay the same from one snapshot to the next. */
static void add_chunks(rp_index *index, rp_chunk run, uint64_t size)
{
    for (; size; size -= run.size, run.from += run.size, run.to += run.size) {
        run.size = RP_MIN(size, RP_CHUNK_LIMIT - run.from % RP_CHUNK_LIMIT);
        rp_chunk *last = index->count && run.from % RP_CHUNK_LIMIT ? &index->chunks[index->count - 1] : NULL;
        if (last && last->part == run.part && last->urgent == run.urgent && last->from + last->size == run.from &&
            last->to + last->size == run.to)
            last->size += run.size;
        else RP_APPEND(index->chunks, index->count, run);
    }
}

typedef struct {
    const rp_frozen *rank;
    rp_maps maps;
    const rp_mapping *mapping; /* runs come in the order of their addresses */
    int twin_pages;            /* its page table, or -1 */
    rp_index *index;
    uint32_t file_part;
    uint64_t file_size;
} survey;

/* Whether the range starts out as zeroes, and can be written after the restore. The kernel needs a thread's own area
 * during it. */
static bool is_bulk(const survey *process, uint64_t address, uint64_t size)
{
    const rp_mapping *end = process->maps.mappings + process->maps.count;
    for (const rp_mapping *each = process->mapping; each < end && each->start < address + size; each++)
        if (!each->writable || each->shared || each->inode) return false;
    for (size_t i = 0; size >= SHORTEST_BULK && i < process->rank->thread_count; i++) {
        uint64_t area = rp_registers_thread_area(&process->rank->threads[i].registers);
        if (area + THREAD_AREA > address && area < address + size + THREAD_AREA) return false;
    }
    return size >= SHORTEST_BULK;
}

/* A twin has nothing of a mapping that is marked MADV_DONTFORK or MADV_WIPEONFORK. */
static bool twin_lacks(const survey *process, uint64_t address)
{
    uint64_t entry = 0; /* its top bits say "present" and "swapped" */
    return process->twin_pages >= 0 &&
           (pread(process->twin_pages, &entry, sizeof entry, (off_t)(address / RP_PAGE * sizeof entry)) < 0 ||
            !(entry >> 62));
}

static bool sort_run(void *context, uint64_t address, uint64_t size)
{
    survey *process = context;
    const rp_mapping *last = process->maps.mappings + process->maps.count - 1;
    while (process->mapping < last && process->mapping->end <= address) process->mapping++;
    bool bulk = is_bulk(process, address, size);
    for (uint64_t end = address + size, piece; address < end; address += piece) {
        while (process->mapping < last && process->mapping->end <= address) process->mapping++;
        piece = (process->mapping->end > address ? RP_MIN(end, process->mapping->end) : end) - address;
        add_chunks(process->index,
                   (rp_chunk){.from = address,
                              bulk ? address : process->file_size,
                              .part = process->file_part + bulk,
                              .urgent = twin_lacks(process, address)},
                   piece);
        process->file_size += bulk ? 0 : piece;
    }
    return !bulk;
}

static void add_part(rp_json *parts, const char *name, int64_t size, pid_t pid, pid_t source)
{
    rp_json *part = json_object_new_object();
    if (name) rp_json_set(part, "name", name), rp_json_set(part, "size", size);
    if (pid) rp_json_set(part, "pid", pid), rp_json_set(part, "source", source);
    rp_json_push(parts, part);
}

int rp_parts_add_process(const char *work, const rp_frozen *rank, pid_t pid, pid_t twin, rp_json *parts,
                         rp_index *index, rp_why *why)
{
    RP_AUTO char *list = rp_format("%s/pagemap-%d.img", work, pid), *table = rp_format("/proc/%d/pagemap", twin);
    RP_AUTO_MAPS rp_maps maps = rp_maps_read(pid);
    RP_AUTO_FD int twin_pages = twin ? open(table, O_RDONLY | O_CLOEXEC) : -1;
    if (!maps.count || (twin && twin_pages < 0)) return rp_fail(why, "process %d has died", pid);
    survey process = {rank, maps, maps.mappings, twin_pages, index, rp_json_length(parts), 0};
    int id = rp_pagemap_filter(list, sort_run, &process, why);
    if (id < 0) return -1;
    if ((size_t)id > rank->process_count) return rp_fail(why, "CRIU has numbered its images in an unexpected way");
    RP_AUTO char *name = pages_name(id);
    add_part(parts, name, (int64_t)process.file_size, pid, twin ? twin : pid);
    add_part(parts, NULL, 0, pid, twin ? twin : pid);
    return 0;
}

static int add_shared_object(const char *work, const rp_shared_run *runs, size_t count, rp_json *parts, rp_index *index,
                             rp_why *why)
{
    RP_AUTO rp_page_run *page_runs = rp_zalloc(count, sizeof *page_runs);
    int64_t file_size = 0;
    for (size_t i = 0; i < count; i++) {
        page_runs[i] = (rp_page_run){.address = runs[i].offset, .size = runs[i].size};
        file_size += (int64_t)runs[i].size;
    }
    RP_AUTO char *list = rp_format("%s/pagemap-shmem-%" PRIu64 ".img", work, runs->object_id);
    int id = rp_pagemap_replace(list, page_runs, count, why);
    if (id < 0) return -1;
    RP_AUTO char *name = pages_name(id), *path = rp_format("%s/%s", work, name);
    if (unlink(path) && errno != ENOENT) return rp_fail(why, "cannot remove %s: %m", path);
    uint64_t file_offset = 0;
    for (size_t i = 0; i < count; i++) {
        if (!i || runs[i].pid != runs[i - 1].pid) add_part(parts, name, file_size, runs[i].pid, runs[i].pid);
        rp_chunk run = {.from = runs[i].address, .to = file_offset, .part = rp_json_length(parts) - 1, .urgent = true};
        add_chunks(index, run, runs[i].size);
        file_offset += runs[i].size;
    }
    return 0;
}

int rp_parts_add_shared_memory(const char *work, const rp_shared_runs *runs, rp_json *parts, rp_index *index,
                               rp_why *why)
{
    for (size_t first = 0, end = 0; first < runs->count; first = end) {
        while (end < runs->count && runs->items[end].object_id == runs->items[first].object_id) end++;
        if (add_shared_object(work, &runs->items[first], end - first, parts, index, why)) return -1;
    }
    return 0;
}

int rp_parts_add_files(const char *work, rp_json *parts, rp_index *index, rp_why *why)
{
    RP_AUTO char **names = rp_list_directory(work);
    if (!names) return rp_fail(why, "cannot read %s: %m", work);
    for (char **name = names; *name; name++) {
        RP_AUTO char *path = rp_format("%s/%s", work, *name);
        struct stat info;
        if (lstat(path, &info)) return rp_fail(why, "cannot stat %s: %m", path);
        if (!S_ISREG(info.st_mode)) continue;
        add_chunks(index, (rp_chunk){.part = rp_json_length(parts)}, info.st_size);
        add_part(parts, *name, info.st_size, 0, 0);
    }
    return 0;
}

static const rp_json *part_of(const rp_part_access *access, uint32_t number)
{
    return rp_json_at(access->parts, number);
}
static char *file_of(const char *work, const rp_json *part)
{
    return rp_format("%s/%s", work, rp_json_text(part, "name"));
}

/* process_vm_readv is the quicker way, but it pins pages, and so would make a copy of each that a twin shares. Nor does
 * it reach those that the process may not read itself. */
static int read_chunk(void *context, const rp_chunk *chunk, char *bytes, rp_why *why)
{
    const rp_json *part = part_of(context, chunk->part);
    pid_t pid = (pid_t)rp_json_int(part, chunk->urgent ? "pid" : "source");
    if (pid && pid == rp_json_int(part, "pid") && rp_process_copy(pid, false, bytes, chunk->from, chunk->size))
        return 0;
    RP_AUTO char *path = pid ? rp_format("/proc/%d/mem", pid) : file_of(((rp_part_access *)context)->work, part);
    RP_AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t read_size = fd < 0 ? -1 : pread(fd, bytes, chunk->size, (off_t)chunk->from);
    if (read_size == chunk->size) return 0;
    if (pid) return rp_fail(why, "the memory to be saved is gone; it may have been killed for lack of room");
    if (read_size >= 0) return rp_fail_with(why, RP_ERROR_IO, "cannot read %s: it ends early", path);
    return rp_fail(why, "cannot read %s: %m", path);
}

/* The room that was there at the cut may since have gone to the program. */
static bool release(void *context, uint32_t number, uint64_t from, uint64_t size)
{
    const rp_json *part = part_of(context, number);
    if (rp_json_field(part, "name") || rp_json_int(part, "source") == rp_json_int(part, "pid")) return false;
    rp_twin_release((pid_t)rp_json_int(part, "source"), from, size);
    return rp_memory_room() > AMPLE_ROOM;
}

rp_chunk_source rp_parts_source(rp_part_access *access, bool releasing)
{
    return (rp_chunk_source){read_chunk, releasing ? release : NULL, access};
}

static bool wants(void *context, const rp_chunk *chunk)
{
    return ((rp_part_access *)context)->memory == !rp_json_field(part_of(context, chunk->part), "name");
}

static int write_chunk(void *context, const rp_chunk *chunk, const char *bytes, rp_why *why)
{
    const rp_part_access *access = context;
    const rp_json *part = part_of(access, chunk->part);
    if (access->memory) {
        if (rp_process_copy((pid_t)rp_json_int(part, "pid"), true, (void *)bytes, chunk->to, chunk->size)) return 0;
        return rp_fail(why, "cannot fill its memory: %m; there may be too little on this host");
    }
    RP_AUTO char *path = file_of(access->work, part);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || lseek(fd, (off_t)chunk->to, SEEK_SET) < 0 || rp_write_all(fd, bytes, chunk->size)) {
        rp_close(&fd);
        return rp_fail(why, "cannot write %s: %m", path);
    }
    return close(fd) ? rp_fail(why, "cannot write %s: %m", path) : 0;
}

rp_chunk_sink rp_parts_sink(rp_part_access *access) { return (rp_chunk_sink){wants, write_chunk, access}; }

int rp_parts_create_files(const char *work, const rp_json *parts, rp_why *why)
{
    RP_JSON_EACH (part, parts) {
        if (!rp_json_field(part, "name")) continue;
        RP_AUTO char *path = file_of(work, part);
        RP_AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        if (fd < 0 || ftruncate(fd, rp_json_int(part, "size"))) return rp_fail(why, "cannot create %s: %m", path);
    }
    return 0;
}
