#include "cr/files/places.h"

#include "cr/sandbox.h"
#include "util/file.h"

#include <errno.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum { ZFS_MAGIC = 0x2fc12fc1 };

void rp_place_above(const char *path, char directory[PATH_MAX])
{
    struct stat info;
    snprintf(directory, PATH_MAX, "%s", path);
    for (char *slash; (slash = strrchr(directory, '/'));) {
        slash[slash == directory] = '\0';
        if (slash == directory || (stat(directory, &info) ? rp_is_io_error(errno) : S_ISDIR(info.st_mode))) return;
    }
}

static long kind_of(const char *path, dev_t *device)
{
    char directory[PATH_MAX];
    struct statfs system;
    struct stat info;
    rp_place_above(path, directory);
    if (statfs(directory, &system) || stat(directory, &info)) return 0;
    *device = info.st_dev;
    return system.f_type;
}

static bool is_memory(long kind) { return kind == TMPFS_MAGIC || kind == RAMFS_MAGIC; }

static bool is_local(long kind)
{
    return is_memory(kind) || kind == EXT4_SUPER_MAGIC || kind == XFS_SUPER_MAGIC || kind == BTRFS_SUPER_MAGIC ||
           kind == F2FS_SUPER_MAGIC || kind == ZFS_MAGIC || kind == OVERLAYFS_SUPER_MAGIC;
}

bool rp_place_is_local(const char *path) { return is_local(kind_of(path, &(dev_t){0})); }

int rp_place_is_nfs(const char *path)
{
    long kind = kind_of(path, &(dev_t){0});
    return !kind && rp_is_io_error(errno) ? -1 : kind == NFS_SUPER_MAGIC;
}

rp_place rp_place_of(const char *path, dev_t store)
{
    dev_t device = 0;
    long kind = kind_of(path, &device);
    if (kind == PROC_SUPER_MAGIC || kind == SYSFS_MAGIC || kind == CGROUP_SUPER_MAGIC || kind == CGROUP2_SUPER_MAGIC ||
        rp_path_is_under(path, RP_SANDBOX_HOME))
        return RP_PLACE_NONE;
    return device == store ? RP_PLACE_STORE : is_local(kind) ? RP_PLACE_HOST : RP_PLACE_NETWORK;
}

/* What the path has in common with the snapshot directory says nothing, since that is known to last. */
bool rp_place_is_scratch(const char *path, const char *store)
{
    const char *temporary = getenv("TMPDIR"), *rest = path;
    for (size_t i = 0; path[i] && path[i] == store[i]; i++)
        if (path[i] == '/') rest = path + i;
    dev_t device = 0;
    struct stat info;
    long kind = kind_of(path, &device);
    if (!is_local(kind)) return false;
    return (is_memory(kind) && (stat(store, &info) || info.st_dev != device)) ||
           (temporary && *temporary == '/' && rp_path_is_under(path, temporary) &&
            !rp_path_is_under(store, temporary)) ||
           !fnmatch("*/tmp/*", rest, 0) || !fnmatch("*scratch*/*", rest, 0);
}
