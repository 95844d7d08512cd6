#include "util/nfs.h"

#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

int rp_is_on_nfs(int fd)
{
    struct statfs file_system;
    return fstatfs(fd, &file_system) ? -1 : file_system.f_type == NFS_SUPER_MAGIC;
}

int rp_revalidate_attributes(int directory, const char *path)
{
    struct statx attributes;
    return statx(directory, path, AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &attributes);
}

int rp_revalidate_parents(const char *path)
{
    char prefix[PATH_MAX];
    snprintf(prefix, sizeof prefix, "%s", path);
    for (char *slash = prefix; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (rp_revalidate_attributes(AT_FDCWD, prefix)) return rp_is_absence(errno) ? 0 : -1;
    }
    return 0;
}

/* Revalidation alone is not enough: a client keeps its pages of a file that it has open for writing. Direct I/O on NFS
 * needs no alignment. */
int rp_open_uncached(const char *path, int flags)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | flags);
    if (fd < 0) return -1;
    int on_nfs = rp_is_on_nfs(fd);
    if (on_nfs < 0 || (on_nfs && rp_revalidate_attributes(fd, ""))) rp_close(&fd);
    else if (on_nfs) fcntl(fd, F_SETFL, O_DIRECT); /* fails only for what is not a regular file */
    return fd;
}
