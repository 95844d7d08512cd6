#include "cr/files/owner.h"

#include "cr/files/places.h"
#include "util/file.h"
#include "util/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int rp_probe_directory(const char *directory, struct stat *probe)
{
    RP_AUTO char *path = rp_format("%s/.reprise-probe-XXXXXX", directory);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0) return -1;
    int result = fstat(fd, probe), saved_errno = errno;
    close(fd); /* first, or NFS would keep the file under another name */
    unlink(path);
    errno = saved_errno;
    return result;
}

int rp_belongs_to_another_user(const char *path, rp_why *why)
{
    struct stat file, probe;
    if (stat(path, &file)) return rp_check_presence(-1, path, why);
    if (file.st_uid == geteuid()) return 0;
    RP_AUTO char *inside = rp_format("%s%s", path, S_ISDIR(file.st_mode) ? "/." : "");
    if (rp_place_is_local(inside)) return 1;
    char directory[PATH_MAX];
    rp_place_above(inside, directory);
    if (!rp_probe_directory(directory, &probe)) return probe.st_uid != file.st_uid;
    if (rp_is_io_error(errno)) return rp_fail(why, "cannot create a file in %s: %m", directory);
    /* The directory is read-only. A server lets only the owner of a private file read it, and perhaps root. */
    bool is_private = !(file.st_mode & (S_IRWXG | S_IRWXO));
    return !geteuid() || !is_private || access(path, R_OK);
}
