#include "cr/sysv_contents.h"

#include "cr/extents.h"
#include "util/file.h"
#include "util/maps.h"
#include "util/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    uint64_t offset, size;
} extent_header;

static int find_extents(const char *memory, rp_extents *extents, rp_why *why)
{
    RP_AUTO_MAPS rp_maps maps = rp_maps_read(getpid());
    const rp_mapping *found = rp_maps_find(&maps, (uintptr_t)memory);
    if (!found) return rp_fail(why, "cannot read /proc/self/maps: %m");
    rp_holding mapping = {.how = RP_HELD_MAPPED,
                          .pid = getpid(),
                          .path = (char *)found->path,
                          .device = found->device,
                          .start = found->start,
                          .end = found->end,
                          .shared = true};
    return rp_extents_find(&mapping, extents, why);
}

int rp_sysv_contents_store(const char *path, const char *memory, size_t size, rp_why *why)
{
    RP_AUTO_EXTENTS rp_extents extents = {0};
    if (find_extents(memory, &extents, why)) return -1;
    RP_AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool failed = fd < 0;
    for (size_t i = 0; i < extents.count && !failed; i++) {
        extent_header header = {.offset = extents.items[i].address - (uintptr_t)memory};
        if (header.offset >= size) break;
        header.size = RP_MIN(extents.items[i].size, size - header.offset);
        failed = rp_write_all(fd, &header, sizeof header) || rp_write_all(fd, memory + header.offset, header.size);
    }
    if (failed || fsync(fd)) return rp_fail(why, "cannot write %s: %m", path);
    RP_AUTO char *directory = rp_get_parent_directory(path);
    return rp_sync_path(directory, why);
}

static bool read_extent(FILE *file, char *memory, size_t size)
{
    RP_AUTO char *page = rp_alloc(RP_PAGE);
    for (size_t done = 0; done < size; done += RP_PAGE) {
        size_t piece_size = RP_MIN(size - done, RP_PAGE);
        if (fread(page, piece_size, 1, file) != 1) return false;
        if (!rp_is_all_zeroes(page, piece_size)) memcpy(memory + done, page, piece_size);
    }
    return true;
}

static bool read_extents(FILE *file, char *memory, size_t size)
{
    for (extent_header header; fread(&header, sizeof header, 1, file) == 1;) {
        bool fits = header.offset <= size && header.size <= size - header.offset;
        if (!fits || !read_extent(file, memory + header.offset, header.size)) return false;
    }
    return true;
}

int rp_sysv_contents_load(const char *path, bool has_extents, char *memory, size_t size, rp_why *why)
{
    FILE *file = fopen(path, "re");
    if (!file) return rp_fail_unreadable(why, path);
    bool is_complete = has_extents ? read_extents(file, memory, size) : read_extent(file, memory, size);
    int error = ferror(file) ? errno : is_complete ? 0 : ENODATA;
    fclose(file);
    errno = error;
    return error ? rp_fail_unreadable(why, path) : 0;
}
