#include "cr/mounts.h"

#include "cr/files/places.h"
#include "cr/sandbox.h"
#include "util/file.h"
#include "util/memory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STAGE RP_SANDBOX_HOME "/stage"

/* An entry that vanishes or resists meanwhile is one that the job could not have used. */
static void carry_over(int original, const char *name, const char *copy)
{
    RP_AUTO char *source = rp_format("/proc/self/fd/%d/%s", original, name), *target = rp_format("%s/%s", copy, name);
    struct stat info;
    char link[PATH_MAX] = "";
    if (lstat(source, &info)) return;
    if (S_ISLNK(info.st_mode)) (void)!(readlink(source, link, sizeof link - 1) > 0 && symlink(link, target));
    else if (!(S_ISDIR(info.st_mode) ? mkdir(target, 0755) : mknod(target, S_IFREG | 0644, 0)))
        mount(source, target, NULL, MS_BIND | MS_REC, NULL);
}

/* The copy is unbindable while it is filled, since it may lie under one of the entries. */
static int mount_copy(const char *directory, const char *copy, const char *left_out)
{
    RP_AUTO_FD int original = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    RP_AUTO char **names = rp_list_directory(directory);
    if (original < 0 || !names || mount("reprise", copy, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") ||
        mount(NULL, copy, NULL, MS_UNBINDABLE, NULL))
        return -1;
    struct stat info;
    if (!fstat(original, &info)) chmod(copy, (info.st_mode & 07777) | S_IRWXU);
    for (char **name = names; *name; name++)
        if (strcmp(*name, left_out) != 0) carry_over(original, *name, copy);
    return mount(NULL, copy, NULL, MS_PRIVATE, NULL);
}

int rp_mounts_make_home(rp_why *why)
{
    if (!mount_copy("/run", "/run", strrchr(RP_SANDBOX_HOME, '/') + 1) && !mkdir(RP_SANDBOX_HOME, 0700)) return 0;
    return rp_fail(why, "cannot make the job's private %s: %m", RP_SANDBOX_HOME);
}

/* A mount on the root would hide nothing. */
static int replace_root(void)
{
    mkdir(STAGE, 0700);
    return mount_copy("/", STAGE, "") || chdir(STAGE) || syscall(SYS_pivot_root, ".", ".") ||
           umount2(".", MNT_DETACH) || chdir("/");
}

int rp_mounts_provide(const char *directory, rp_why *why)
{
    char above[PATH_MAX];
    RP_AUTO char *inside = rp_format("%s/.", directory);
    rp_place_above(inside, above);
    if (access(above, W_OK) && (above[1] ? mount_copy(above, above, "") : replace_root()))
        return rp_fail(why, "this host lacks %s, and nothing can stand in for it: %m", directory);
    return rp_make_directory(directory, why);
}

int rp_mounts_alias(const char *directory, const char *alias, rp_why *why)
{
    if (access(alias, F_OK) && rp_mounts_provide(alias, why)) return -1;
    return mount(directory, alias, NULL, MS_BIND | MS_REC, NULL)
               ? rp_fail(why, "cannot show %s as %s: %m", directory, alias)
               : 0;
}
