#include "cr/files/stale_clients.h"

#include "cr/checksum.h"
#include "cr/files/path_list.h"
#include "cr/files/places.h"
#include "cr/files/undo.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/nfs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    COPY_LIMIT = 1 << 30, /* bytes in all; beyond it, files are replaced only if the server can clone them */
    WRITEBACK_MARGIN_SECONDS = 5,
};

typedef struct {
    off_t copied_bytes;
    const char *unfenced_path; /* a file on NFS that could not be replaced, or NULL */
} fence_progress;

static char *get_fence_list(const char *exchange) { return rp_format("%s/fence", exchange); }
static char *get_directory_list(const char *exchange) { return rp_format("%s/directories", exchange); }

static int add_if_on_nfs(const char *list, const char *path, rp_why *why)
{
    int on_nfs = rp_place_is_nfs(path);
    if (on_nfs < 0) return rp_fail(why, "cannot examine %s: %m", path);
    return on_nfs ? rp_path_list_add(list, path, why) : 0;
}

int rp_request_fence(const char *exchange, const char *path, rp_why *why)
{
    RP_AUTO char *list = get_fence_list(exchange);
    return add_if_on_nfs(list, path, why);
}

/* Access control lists are among them. An NFSv4 client also lists attributes that the server does not have. */
static int copy_extended_attributes(int source, int copy)
{
    RP_AUTO char *names = rp_alloc(XATTR_LIST_MAX), *value = rp_alloc(XATTR_SIZE_MAX);
    ssize_t list_size = flistxattr(source, names, XATTR_LIST_MAX);
    if (list_size < 0) return errno == ENOTSUP ? 0 : -1;
    for (const char *name = names; name < names + list_size; name += strlen(name) + 1) {
        if (!strncmp(name, "security.", strlen("security."))) continue;
        ssize_t size = fgetxattr(source, name, value, XATTR_SIZE_MAX);
        if (size < 0 ? rp_is_io_error(errno) : fsetxattr(copy, name, value, size, 0)) return -1;
    }
    return 0;
}

/* Makes `copy` equal to `source`, whose attributes are `info`. Returns 0, or -1 with errno set. */
static int fill_copy(int source, const struct stat *info, int copy, fence_progress *progress)
{
    struct stat created;
    if (fstat(copy, &created)) return -1;
    errno = EPERM; /* unless a call fails */
    if (created.st_uid != info->st_uid || (created.st_gid != info->st_gid && fchown(copy, -1, info->st_gid))) return -1;
    if (ioctl(copy, FICLONE, source)) {
        errno = EFBIG; /* likewise */
        if (info->st_size > COPY_LIMIT - progress->copied_bytes) return -1;
        progress->copied_bytes += info->st_size;
        if (rp_copy_range(source, 0, copy, 0, info->st_size)) return -1;
    }
    if (fsync(copy) || fchmod(copy, info->st_mode & 07777) || copy_extended_attributes(source, copy)) return -1;
    return futimens(copy, (struct timespec[]){info->st_atim, info->st_mtim});
}

/* A file cannot be replaced if it is too large, or another user's, or has several names, or if there is no space. */
static int fence_file(const char *path, fence_progress *progress, rp_why *why)
{
    struct stat info;
    RP_AUTO_FD int source = rp_open_uncached(path, O_NOFOLLOW | O_NONBLOCK);
    if (source < 0) return rp_is_io_error(errno) ? rp_fail(why, "cannot open %s: %m", path) : 0;
    int on_nfs = rp_is_on_nfs(source);
    if (on_nfs < 0 || fstat(source, &info)) return rp_fail(why, "cannot examine %s: %m", path);
    if (!on_nfs || !S_ISREG(info.st_mode)) return 0;
    if (info.st_nlink > 1) {
        progress->unfenced_path = path;
        return 0;
    }
    /* The name is the same at each attempt, so one that was interrupted leaves nothing for good. */
    rp_checksum key = rp_checksum_of(path, strlen(path));
    RP_AUTO char *directory = rp_get_parent_directory(path),
                 *copy_path = rp_format("%s.reprise-%s", directory, key.text);
    unlink(copy_path);
    RP_AUTO_FD int copy = open(copy_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_filled = copy >= 0 && !fill_copy(source, &info, copy, progress);
    rp_close(&source); /* NFS would keep an open file under another name */
    rp_close(&copy);
    if (is_filled && !rename(copy_path, path)) return 0;
    int result = rp_is_io_error(errno) ? rp_fail(why, "cannot replace %s by a copy: %m", path) : 0;
    unlink(copy_path);
    progress->unfenced_path = path;
    return result;
}

static unsigned read_centiseconds(const char *path, unsigned default_value)
{
    RP_AUTO char *text = rp_read_file(path, PATH_MAX, NULL);
    return text ? strtoul(text, NULL, 10) : default_value;
}

/* The old hosts are taken to have this one's settings. */
static void wait_for_writeback(const char *path)
{
    unsigned centiseconds = read_centiseconds("/proc/sys/vm/dirty_expire_centisecs", 3000) +
                            read_centiseconds("/proc/sys/vm/dirty_writeback_centisecs", 500);
    unsigned seconds = centiseconds / 100 + WRITEBACK_MARGIN_SECONDS;
    rp_say("waiting %u s for the job's old hosts to write %s back, since it cannot be replaced by a copy", seconds,
           path);
    while (seconds) seconds = sleep(seconds);
}

int rp_fence_files(const char *exchange, const rp_json *changes, const rp_json *exempt, rp_why *why)
{
    RP_AUTO char *list = get_fence_list(exchange), *directories = get_directory_list(exchange);
    RP_AUTO_JSON rp_json *paths = json_object_new_object();
    if (rp_path_list_read(list, paths, why)) return -1;
    json_object_object_foreach (paths, requested_path, unused) {
        (void)unused;
        RP_AUTO char *directory = rp_get_parent_directory(requested_path);
        if (rp_path_list_add(directories, directory, why)) return -1;
    }
    RP_JSON_VALUES (change, (rp_json *)changes)
        if (S_ISREG(rp_json_int(change, "mode"))) rp_json_set(paths, rp_json_text(change, "path"), true);
    RP_JSON_EACH (path, exempt) json_object_object_del(paths, json_object_get_string(path));
    fence_progress progress = {0};
    json_object_object_foreach (paths, path, is_listed) {
        (void)is_listed;
        if (fence_file(path, &progress, why)) return -1;
    }
    if (progress.unfenced_path) wait_for_writeback(progress.unfenced_path);
    return 0;
}

int rp_publish_changed_directories(const char *exchange, const rp_json *changes, rp_why *why)
{
    RP_AUTO char *list = get_directory_list(exchange);
    RP_AUTO_JSON rp_json *directories = rp_undo_list_directories(changes);
    RP_JSON_EACH (directory, directories)
        if (add_if_on_nfs(list, json_object_get_string(directory), why)) return -1;
    return 0;
}

int rp_revalidate_changed_directories(const char *exchange, rp_why *why)
{
    RP_AUTO char *list = get_directory_list(exchange);
    RP_AUTO_JSON rp_json *directories = json_object_new_object();
    if (rp_path_list_read(list, directories, why)) return -1;
    json_object_object_foreach (directories, directory, unused) {
        (void)unused;
        if (rp_revalidate_parents(directory)) return rp_fail(why, "cannot examine %s: %m", directory);
    }
    return 0;
}
