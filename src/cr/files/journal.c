#include "cr/files/journal.h"

#include "cr/files/places.h"
#include "cr/files/sealed.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/nfs.h"
#include "util/retry.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { TAIL = 4096, HEAD = offsetof(rp_journal_entry, texts) };

typedef char file_name[RP_JOURNAL_KEY + 32];

/* One path in one generation. */
typedef struct {
    const char *path;
    int scope; /* its directory */
    char key[RP_JOURNAL_KEY + 1];
    bool ordered; /* the file system commits our entry before a later change to the file's name or size */
} subject;

static size_t end_of_texts(const rp_journal_entry *entry)
{
    size_t path = strlen(entry->texts) + 1;
    return path + strlen(entry->texts + path) + 1;
}

static size_t size_of(const rp_journal_entry *entry)
{
    return HEAD + end_of_texts(entry) + (S_ISREG(entry->mode) ? sizeof(rp_journal_inode) : 0);
}

rp_journal_inode rp_journal_inode_of(const rp_journal_entry *entry)
{
    rp_journal_inode inode = {0};
    if (S_ISREG(entry->mode) && end_of_texts(entry) <= sizeof entry->texts - sizeof inode)
        memcpy(&inode, entry->texts + end_of_texts(entry), sizeof inode);
    return inode;
}

static uint64_t check_of(const rp_journal_entry *entry, size_t size)
{
    return XXH3_64bits(&entry->mode, size - sizeof entry->check);
}

static int load_at(int directory, const char *name, rp_journal_entry *entry)
{
    RP_AUTO_FD int fd = openat(directory, name, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, entry, sizeof *entry);
    if (size < 0) return -1;
    memset((char *)entry + size, 0, sizeof *entry - size);
    return size > HEAD && entry->check == check_of(entry, size) ? 0 : (errno = EBADMSG, -1);
}

int rp_journal_load_entry(const char *path, rp_journal_entry *entry) { return load_at(AT_FDCWD, path, entry); }

int rp_journal_hash_tail(int fd, off_t length, uint64_t *hash)
{
    char bytes[TAIL];
    off_t from = RP_MAX(length - TAIL, (length - 1) / RP_JOURNAL_BLOCK * RP_JOURNAL_BLOCK);
    ssize_t size = length ? pread(fd, bytes, length - from, from) : 0;
    *hash = size > 0 ? XXH3_64bits(bytes, size) : 0;
    return size < 0 ? -1 : 0;
}

/* These two return 1, 0, or -1 with errno set. */
static int has_record(const subject *file, const char *suffix)
{
    file_name name;
    snprintf(name, sizeof name, "%s%s", file->key, suffix);
    if (!faccessat(file->scope, name, F_OK, AT_SYMLINK_NOFOLLOW)) return 1;
    return errno == ENOENT ? 0 : -1;
}

/* Another host may just have published it. */
static int has_whole_copy(const subject *file)
{
    int found = rp_revalidate_attributes(file->scope, "") ? -1 : has_record(file, RP_JOURNAL_COPY);
    return found ? found : has_record(file, RP_JOURNAL_LINK);
}

static int open_draft(const subject *file, file_name draft)
{
    uint64_t chance = 0;
    (void)!getrandom(&chance, sizeof chance, 0);
    snprintf(draft, sizeof(file_name), "draft-%016" PRIx64, chance);
    return openat(file->scope, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

/* Gives the draft its name if it is `good` and the first. If it is not `good`, errno has the cause. NFS renames only
 * with replacement, but has hard links. */
static int publish(const subject *file, const char *draft, const char *suffix, bool good)
{
    file_name name;
    snprintf(name, sizeof name, "%s%s", file->key, suffix);
    /* The kernel's own stamps are too coarse to say which of a file's names came first. */
    struct timespec now = rp_timespec_of(rp_clock_ns(CLOCK_REALTIME));
    if (good && utimensat(file->scope, draft, (struct timespec[]){now, now}, 0)) good = !rp_is_io_error(errno);
    if (good && renameat2(file->scope, draft, file->scope, name, RENAME_NOREPLACE) && errno != EEXIST)
        (void)!linkat(file->scope, draft, file->scope, name, 0);
    int cause = errno;
    unlinkat(file->scope, draft, 0);
    int found = has_record(file, suffix);
    if (!found) errno = cause;
    if (found <= 0) return -1;
    return (*suffix || !file->ordered) && fsync(file->scope) && errno != EINVAL ? -1 : 0;
}

/* Not by its number, which the next new file may get. */
static rp_journal_inode identify(const char *path, nlink_t links)
{
    _Alignas(struct file_handle) char room[sizeof(struct file_handle) + MAX_HANDLE_SZ];
    struct file_handle *handle = (struct file_handle *)room;
    int mount;
    handle->handle_bytes = MAX_HANDLE_SZ;
    if (name_to_handle_at(AT_FDCWD, path, handle, &mount, 0)) return (rp_journal_inode){0};
    return (rp_journal_inode){XXH3_64bits(handle->f_handle, handle->handle_bytes), links};
}

/* An NFS client's cache may lack a file that another host has created, or have its old size. */
static int observe(const char *path, bool exists, rp_journal_entry *entry)
{
    struct stat info;
    memset(entry, 0, sizeof *entry);
    char *target = stpcpy(entry->texts, path) + 1;
    if (!exists) return 0;
    char parent[PATH_MAX];
    rp_place_above(path, parent);
    if (rp_revalidate_attributes(AT_FDCWD, parent) || lstat(path, &info)) return rp_is_absence(errno) ? 0 : -1;
    RP_AUTO_FD int fd = S_ISREG(info.st_mode) ? rp_open_uncached(path, 0) : -1;
    if (S_ISREG(info.st_mode) && (fd < 0 ? !rp_is_absence(errno) : fstat(fd, &info))) return -1;
    entry->mode = info.st_mode;
    entry->modified_ns = rp_timespec_ns(info.st_mtim);
    if (S_ISLNK(info.st_mode) && readlink(path, target, PATH_MAX - 1) < 0 && rp_is_io_error(errno)) return -1;
    if (!S_ISREG(info.st_mode)) return 0;
    entry->length = info.st_size;
    if (fd >= 0 && rp_journal_hash_tail(fd, entry->length, &entry->tail)) return -1;
    rp_journal_inode inode = identify(path, info.st_nlink);
    memcpy(target + 1, &inode, sizeof inode);
    return 0;
}

static int enter(const subject *file, bool exists, rp_journal_entry *entry)
{
    if (!load_at(file->scope, file->key, entry)) return 0;
    file_name draft;
    if (observe(file->path, exists, entry)) return -1;
    entry->check = check_of(entry, size_of(entry));
    RP_AUTO_FD int fd = open_draft(file, draft);
    if (publish(file, draft, "", fd >= 0 && !rp_write_all(fd, entry, size_of(entry)) && !fsync(fd))) return -1;
    return load_at(file->scope, file->key, entry);
}

/* Once all of the file is saved, another process may be changing it, so what we have read by then does not count. */
static int save(const subject *file, int source, const char *suffix, off_t from, off_t size)
{
    int found = has_record(file, suffix);
    if (found) return found < 0 ? -1 : 0;
    file_name draft;
    RP_AUTO_FD int fd = open_draft(file, draft);
    bool copied = fd >= 0 && !rp_sealed_write(source, from, size, fd);
    int cause = errno;
    int overtaken = has_whole_copy(file);
    if (overtaken >= 0) errno = cause;
    return publish(file, draft, suffix, copied && !overtaken) && overtaken <= 0 ? -1 : 0;
}

/* A file that is about to lose its only name needs no copy, unless it is open: it could then still change. Only a file
 * that nobody else has open can be leased. */
static bool adopt(const subject *file, int source)
{
    struct stat info;
    file_name name;
    char parent[PATH_MAX];
    snprintf(name, sizeof name, "%s" RP_JOURNAL_LINK, file->key);
    rp_place_above(file->path, parent);
    if (access(parent, W_OK) || fstat(source, &info) || info.st_nlink != 1 || info.st_size <= RP_JOURNAL_BLOCK ||
        fcntl(source, F_SETSIG, SIGURG) || fcntl(source, F_SETLEASE, F_WRLCK))
        return false;
    fcntl(source, F_SETLEASE, F_UNLCK);
    return !linkat(AT_FDCWD, file->path, file->scope, name, 0);
}

static off_t preserve(const subject *file, off_t length, rp_change change, off_t from, off_t to)
{
    int is_complete = length ? has_whole_copy(file) : 1;
    if (is_complete) return is_complete < 0 ? -1 : 0;
    if (change == RP_CHANGE_WRITE && from >= (to = RP_MIN(to, length))) return length;
    RP_AUTO_FD int source = rp_open_uncached(file->path, 0);
    if (source < 0 && !rp_is_absence(errno)) return -1;
    if (source < 0) return has_whole_copy(file) > 0 ? 0 : length; /* a rollback finds that out, and names the file */
    if (change == RP_CHANGE_REMOVE && adopt(file, source)) return 0;
    if (change != RP_CHANGE_WRITE || (!from && to == length)) return save(file, source, RP_JOURNAL_COPY, 0, length);
    for (off_t block = from / RP_JOURNAL_BLOCK, at; (at = block * RP_JOURNAL_BLOCK) < to; block++) {
        char suffix[24];
        snprintf(suffix, sizeof suffix, ".%" PRId64, block);
        if (save(file, source, suffix, at, RP_MIN(length - at, RP_JOURNAL_BLOCK))) return -1;
    }
    return length;
}

static int open_scope(const rp_journal_post *post, const char *scope)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", post->generation, scope);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 || (mkdir(path, 0700) && errno != EEXIST)) return fd;
    RP_AUTO_FD int parent = open(post->generation, O_RDONLY | O_CLOEXEC);
    fsync(parent);
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void rp_journal_key(const char *path, char key[RP_JOURNAL_KEY + 1])
{
    XXH128_hash_t hash = XXH3_128bits(path, strlen(path));
    snprintf(key, RP_JOURNAL_KEY + 1, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}

static off_t record_change(const rp_journal_post *post, const char *path, rp_change change, off_t from, off_t to)
{
    rp_place place = rp_place_of(path, post->store);
    if (place == RP_PLACE_NONE || !*post->generation) return 0;
    RP_AUTO_FD int scope = open_scope(post, place == RP_PLACE_HOST ? post->own : post->shared);
    subject file = {path, scope, .ordered = place == RP_PLACE_STORE};
    rp_journal_key(path, file.key);
    rp_journal_entry entry;
    if (scope < 0 || enter(&file, change != RP_CHANGE_MADE, &entry)) return -1;
    return preserve(&file, entry.length, change, from, to);
}

off_t rp_journal_note(const rp_journal_post *post, const char *path, rp_change change, off_t from, off_t to)
{
    for (int retry_count = 0;;) {
        off_t result = record_change(post, path, change, from, to);
        if (result >= 0 || !rp_wait_for_retry(rp_is_io_error(errno), &retry_count)) return result;
    }
}

/* Notes what is in the directory `from`, under both names. */
static int note_below(const rp_journal_post *post, char *from, char *to)
{
    size_t from_end = strlen(from), to_end = strlen(to);
    RP_AUTO_FD int directory = open(from, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0) return rp_is_absence(errno) ? 0 : -1;
    _Alignas(struct dirent64) char entries[512];
    int result = 0;
    for (ssize_t size; !result && (size = getdents64(directory, entries, sizeof entries));) {
        if (size < 0) return -1;
        for (const char *at = entries; !result && at < entries + size; at += ((struct dirent64 *)at)->d_reclen) {
            const char *name = ((struct dirent64 *)at)->d_name;
            if (!strcmp(name, ".") || !strcmp(name, "..")) continue;
            if (RP_MAX(from_end, to_end) + strlen(name) + 2 > PATH_MAX) return errno = ENAMETOOLONG, -1;
            stpcpy(stpcpy(from + from_end, "/"), name), stpcpy(stpcpy(to + to_end, "/"), name);
            if (rp_journal_note(post, from, RP_CHANGE_MOVE, 0, 0) < 0 ||
                rp_journal_note(post, to, RP_CHANGE_MOVE, 0, 0) < 0 || note_below(post, from, to))
                result = -1;
            from[from_end] = to[to_end] = '\0';
        }
    }
    return result;
}

/* The target is copied and not adopted, because the two may be exchanged, or the call may fail. */
int rp_journal_note_rename(const rp_journal_post *post, char from[PATH_MAX], char to[PATH_MAX])
{
    if (rp_journal_note(post, from, RP_CHANGE_MOVE, 0, 0) < 0 || rp_journal_note(post, to, RP_CHANGE_MOVE, 0, 0) < 0)
        return -1;
    for (int retry_count = 0; note_below(post, from, to) || note_below(post, to, from);)
        if (!rp_wait_for_retry(rp_is_io_error(errno), &retry_count)) return -1;
    return 0;
}

/* While the mark is there, a restart would trust the journal. So the change waits for its removal, as it would for the
 * server of a hard mount. */
void rp_journal_give_up(const rp_journal_post *post, const char *path)
{
    char mark[PATH_MAX], text[2 * PATH_MAX];
    const char *cause = strerrordesc_np(errno);
    snprintf(mark, sizeof mark, "%s/" RP_JOURNAL_INTACT, post->generation);
    bool is_removed = !unlink(mark);
    if (!is_removed && !rp_is_io_error(errno)) return;
    int length = snprintf(text, sizeof text,
                          "Reprise: cannot record a change to %s in %s: %s; the job goes on%s, but its files cannot be "
                          "rolled back to the snapshots taken so far\n",
                          path, post->generation, cause, is_removed ? "" : " when that directory answers");
    rp_write_all(STDERR_FILENO, text, RP_MIN((size_t)length, sizeof text - 1));
    while (!is_removed && unlink(mark) && rp_is_io_error(errno)) sleep(1);
}
