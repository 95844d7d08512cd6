#include "util/file.h"

#include "util/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

void rp_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0) close(*fd);
    *fd = -1;
    errno = saved;
}

bool rp_is_absence(int errno_value)
{
    return errno_value == ENOENT || errno_value == ENOTDIR || errno_value == ELOOP || errno_value == ENAMETOOLONG ||
           errno_value == EACCES || errno_value == EPERM || errno_value == EROFS;
}

int rp_check_presence(int result, const char *path, rp_why *why)
{
    if (result >= 0) return 1;
    return rp_is_absence(errno) ? 0 : rp_fail(why, "cannot examine %s: %m", path);
}

int rp_path_exists(const char *path, rp_why *why) { return rp_check_presence(access(path, F_OK), path, why); }

int rp_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR) return -1;
        if (written > 0) done += written;
    }
    return 0;
}

char *rp_read_all(int fd, size_t limit, size_t *size_or_null)
{
    size_t size = 0, room = 4096;
    char *text = rp_alloc(room);
    for (ssize_t got; (got = read(fd, text + size, room - size - 1));) {
        if (got < 0 && errno == EINTR) continue;
        if (got < 0 || (size += got) > limit) {
            if (got > 0) errno = EFBIG;
            free(text);
            return NULL;
        }
        if (size + 1 == room) text = rp_resize(text, room *= 2);
    }
    text[size] = '\0';
    if (size_or_null) *size_or_null = size;
    return text;
}

char *rp_read_file(const char *path, size_t limit, size_t *size_or_null)
{
    RP_AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? NULL : rp_read_all(fd, limit, size_or_null);
}

int rp_write_control(const char *path, const char *text)
{
    RP_AUTO_FD int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -1 : rp_write_all(fd, text, strlen(text));
}

int rp_replace_file(const char *path, const void *bytes, size_t size, rp_why *why)
{
    RP_AUTO char *draft = rp_format("%s.new", path);
    RP_AUTO_FD int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || rp_write_all(fd, bytes, size) || fsync(fd) || rename(draft, path)) {
        rp_explain(why, "cannot write %s: %m", path);
        unlink(draft);
        return -1;
    }
    return rp_sync_path(dirname(draft), why);
}

int rp_fail_corrupt(rp_why *why, const char *path, const char *format, ...)
{
    char cause[sizeof why->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return rp_fail_with(why, RP_ERROR_CORRUPT, "%s is damaged: %s", path, cause);
}

int rp_fail_unreadable(rp_why *why, const char *path)
{
    if (errno == ENOENT) return rp_fail_corrupt(why, path, "it is missing");
    if (errno == ENODATA) return rp_fail_corrupt(why, path, "it ends early");
    if (errno == EBADMSG) return rp_fail_corrupt(why, path, "its checksum is wrong");
    return rp_fail(why, "cannot read %s: %m", path);
}

int rp_copy_range(int from, off_t from_offset, int to, off_t to_offset, off_t size)
{
    if (lseek(to, to_offset, SEEK_SET) < 0) return -1;
    for (off_t end = from_offset + size; from_offset < end;) {
        ssize_t sent = sendfile(to, from, &from_offset, end - from_offset);
        if (sent == 0) errno = ENODATA;
        if (sent <= 0) return -1;
    }
    return 0;
}

int rp_sync_path(const char *path, rp_why *why)
{
    RP_AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    /* EINVAL: this kind of file has nothing to flush. */
    return fd < 0 || (fsync(fd) && errno != EINVAL) ? rp_fail(why, "cannot flush %s to disk: %m", path) : 0;
}

int rp_make_directory(const char *path, rp_why *why)
{
    RP_AUTO char *prefix = rp_format("%s/", path);
    for (char *slash = prefix; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (access(prefix, F_OK) && mkdir(prefix, 0700) && errno != EEXIST)
            return rp_fail(why, "cannot create the directory %s: %m", prefix);
    }
    return 0;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info, (void)type, (void)walk;
    return remove(path) && errno != ENOENT ? -1 : 0;
}

int rp_remove_tree(const char *path)
{
    return nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) && errno != ENOENT ? -1 : 0;
}

static int is_real_entry(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

char **rp_list_directory(const char *path)
{
    struct dirent **entries;
    int count = scandir(path, &entries, is_real_entry, versionsort);
    if (count < 0) return NULL;
    size_t size = (count + 1) * sizeof(char *);
    for (int i = 0; i < count; i++) size += strlen(entries[i]->d_name) + 1;
    char **names = rp_alloc(size), *text = (char *)(names + count + 1);
    for (int i = 0; i < count; i++) {
        names[i] = text;
        text = stpcpy(text, entries[i]->d_name) + 1;
        free(entries[i]);
    }
    names[count] = NULL;
    free(entries);
    return names;
}

char **rp_list_optional_directory(const char *path, rp_why *why)
{
    char **names = rp_list_directory(path);
    if (names) return names;
    if (errno == ENOENT || errno == ENOTDIR) return RP_NEW(char *);
    rp_explain(why, "cannot list the directory %s: %m", path);
    return NULL;
}

int *rp_list_numbered_entries(const char *path, rp_why *why)
{
    RP_AUTO char **names = rp_list_optional_directory(path, why);
    if (!names) return NULL;
    int *numbers = NULL;
    size_t count = 0;
    for (char **name = names; *name; name++) {
        size_t digits = strspn(*name, "0123456789");
        if (!(*name)[digits] && digits < 10 && (**name != '0' || digits == 1))
            RP_APPEND(numbers, count, (int)strtol(*name, NULL, 10));
    }
    RP_APPEND(numbers, count, -1);
    return numbers;
}

int rp_find_highest_number(const char *path, int *highest, rp_why *why)
{
    RP_AUTO int *numbers = rp_list_numbered_entries(path, why);
    *highest = -1;
    if (!numbers) return -1;
    for (const int *each = numbers; *each >= 0; each++) *highest = *each;
    return 0;
}

char *rp_get_parent_directory(const char *path)
{
    return rp_format("%.*s", (int)(strrchr(path, '/') + 1 - path), path);
}

char *rp_absolute_path(const char *path)
{
    RP_AUTO char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    return here ? rp_format("%s/%s", here, path) : rp_strdup(path);
}

bool rp_path_is_under(const char *path, const char *directory)
{
    size_t length = strlen(directory);
    while (length && directory[length - 1] == '/') length--;
    return !strncmp(path, directory, length) && (!path[length] || path[length] == '/');
}

bool rp_is_regular(int fd)
{
    struct stat info;
    return !fstat(fd, &info) && S_ISREG(info.st_mode);
}
