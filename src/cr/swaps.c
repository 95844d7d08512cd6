#include "cr/swaps.h"

#include "cr/sandbox.h"
#include "util/file.h"
#include "util/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

char *rp_swaps_directory(int rank) { return rp_format(RP_SANDBOX_HOME "/swaps-%d", rank); }

int rp_swaps_add(int rank, const char *path, const char *substitute, rp_why *why)
{
    RP_AUTO char *directory = rp_swaps_directory(rank), *link = rp_format("%s%s", directory, path);
    RP_AUTO char *parent = rp_format("%.*s", (int)(strrchr(link, '/') - link), link);
    if (rp_make_directory(parent, why)) return -1;
    return symlink(substitute, link) && errno != EEXIST ? rp_fail(why, "cannot create %s: %m", link) : 0;
}

/* An entry is a line as in /proc/PID/maps, and then details that end with the line "VmFlags". */
int rp_swaps_remap(int rank, const rp_holding *mapping, const char *path, rp_why *why)
{
    RP_AUTO char *real = rp_format("/proc/%d/smaps", mapping->pid), *directory = rp_swaps_directory(rank);
    RP_AUTO char *ours = rp_format("%s/smaps-%d", directory, mapping->pid);
    RP_AUTO char *text = rp_read_file(ours, SIZE_MAX, NULL);
    if (!text && errno == ENOENT) text = rp_read_file(real, SIZE_MAX, NULL);
    if (!text) return rp_fail(why, "cannot read %s: %m", real);
    RP_AUTO char *range = rp_format("\n%08" PRIx64 "-%08" PRIx64 " ", mapping->start, mapping->end);
    const char *start = range + 1;
    size_t length = strlen(start);
    char *entry = !strncmp(text, start, length) ? text : strstr(text, range);
    char *flags = entry ? strstr(entry += entry != text, "\nVmFlags:") : NULL;
    struct stat file = {.st_dev = mapping->device, .st_ino = mapping->inode};
    if (path && *path == '/' && stat(path, &file)) return rp_fail(why, "cannot stat %s: %m", path);
    if (!flags) return rp_fail(why, "cannot tell CRIU about its mapping of %s", mapping->path);
    RP_AUTO char *changed = path ? rp_format("%.*s %08" PRIx64 " %02x:%02x %ju %s%s", (int)(entry + length + 4 - text),
                                             text, mapping->offset, major(file.st_dev), minor(file.st_dev),
                                             (uintmax_t)file.st_ino, path, strchr(entry, '\n'))
                                 : rp_format("%.*s%s", (int)(entry - text), text, strchr(flags + 1, '\n') + 1);
    return rp_swaps_add(rank, real, ours, why) ? -1 : rp_replace_file(ours, changed, strlen(changed), why);
}

static int swap_map_file(int rank, const rp_holding *mapping, const char *suffix, const char *substitute, rp_why *why)
{
    RP_AUTO char *path =
        rp_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64 "%s", mapping->pid, mapping->start, mapping->end, suffix);
    return rp_swaps_add(rank, path, substitute, why);
}

int rp_swaps_provide_descriptor(int rank, const rp_holding *mapping, const rp_holding *descriptor, rp_why *why)
{
    RP_AUTO char *substitute = rp_format("/proc/%d/fd/%d", descriptor->pid, descriptor->fd);
    return swap_map_file(rank, mapping, "", substitute, why);
}

int rp_swaps_hide_contents(int rank, const rp_holding *mapping, rp_why *why)
{
    static const char empty_file[] = RP_SANDBOX_HOME "/empty";
    if (mknod(empty_file, S_IFREG | 0600, 0) && errno != EEXIST)
        return rp_fail(why, "cannot create %s: %m", empty_file);
    return swap_map_file(rank, mapping, RP_SWAPS_CONTENTS_SUFFIX, empty_file, why);
}
