#include "cr/files/rollback.h"

#include "util/clock.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/nfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STEP = 256 << 10 };

void rp_former_free(rp_former_file *former)
{
    while (former->count) free(former->pieces[--former->count].source);
    free(former->pieces);
}

void rp_rollback_note(const rp_rollback *rollback, const char *path, rp_change change, off_t from, off_t to)
{
    if (rp_journal_note(&rollback->journal, path, change, from, to) < 0) rp_journal_give_up(&rollback->journal, path);
}

/* Returns 1, 0, or -1 with errno set. */
static int has_piece(int fd, const rp_former_piece *piece)
{
    RP_AUTO_FD int source = open(piece->source, O_RDONLY | O_CLOEXEC);
    if (source < 0) return -1;
    RP_AUTO char *expected = rp_alloc(STEP), *actual = rp_alloc(STEP);
    for (off_t done = 0, size; (size = RP_MIN(piece->size - done, STEP)); done += size) {
        errno = ENODATA; /* unless the read fails */
        if (pread(source, expected, size, piece->source_offset + done) != size) return -1;
        ssize_t actual_size = pread(fd, actual, size, piece->at + done);
        if (actual_size < 0) return -1;
        if (actual_size != size || memcmp(expected, actual, size) != 0) return 0;
    }
    return 1;
}

int rp_former_matches(const rp_former_file *former, int fd, rp_why *why)
{
    for (const rp_former_piece *piece = former->pieces; piece < former->pieces + former->count; piece++) {
        int matches = has_piece(fd, piece);
        if (matches < 0) return rp_fail(why, "cannot compare %s with %s: %m", former->path, piece->source);
        if (!matches) return 0;
    }
    return 1;
}

/* Makes an empty file for it, and lists that in the index. The caller frees the name. */
static char *make_room(const char *keep, const char *path, off_t from, rp_why *why)
{
    if (rp_make_directory(keep, why)) return NULL;
    RP_AUTO char *name = rp_format("%s/%.200s.from-%jd.XXXXXX", keep, strrchr(path, '/') + 1, (intmax_t)from);
    RP_AUTO char *index_path = rp_format("%s/INDEX", keep);
    RP_AUTO_FD int made = mkostemp(name, O_CLOEXEC),
                   index = open(index_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (made >= 0 && index >= 0) flock(index, LOCK_EX);
    if (made >= 0 && index >= 0 && dprintf(index, "%s\t%s\n", strrchr(name, '/') + 1, path) > 0) return rp_strdup(name);
    return rp_explain(why, "cannot keep what a rollback takes from %s in %s: %m", path, keep), NULL;
}

static int keep_range(const char *keep, int file, const char *path, off_t from, off_t to, rp_why *why)
{
    if (from >= to) return 0;
    RP_AUTO char *name = make_room(keep, path, from, why);
    if (!name) return -1;
    RP_AUTO_FD int kept = open(name, O_WRONLY | O_CLOEXEC);
    if (kept < 0 || rp_copy_range(file, from, kept, 0, to - from) || fsync(kept))
        return rp_fail(why, "cannot keep what a rollback takes from %s in %s: %m", path, keep);
    return rp_sync_path(keep, why);
}

/* `target_path` exists. Returns 0, or -1 with errno set. */
static int copy_file(const char *source_path, const char *target_path)
{
    RP_AUTO_FD int source = open(source_path, O_RDONLY | O_CLOEXEC), target = open(target_path, O_WRONLY | O_CLOEXEC);
    struct stat info;
    if (source < 0 || target < 0 || fstat(source, &info)) return -1;
    return rp_copy_range(source, 0, target, 0, info.st_size) || fsync(target) ? -1 : 0;
}

int rp_set_aside(const rp_rollback *rollback, const char *path, rp_why *why)
{
    struct stat info;
    if (lstat(path, &info)) return rp_check_presence(-1, path, why);
    rp_rollback_note(rollback, path, RP_CHANGE_MOVE, 0, 0);
    if (S_ISDIR(info.st_mode))
        return rmdir(path) && rp_is_io_error(errno) ? rp_fail(why, "cannot remove %s: %m", path) : 0;
    RP_AUTO char *name = make_room(rollback->keep, path, 0, why);
    if (!name) return -1;
    if (!rename(path, name) || errno == ENOENT) return 0;
    if (errno != EXDEV) return rp_fail(why, "cannot move %s, which is newer than the snapshot, to %s: %m", path, name);
    if (S_ISREG(info.st_mode) && copy_file(path, name))
        return rp_fail(why, "cannot keep %s in %s: %m", path, rollback->keep);
    if (rp_sync_path(rollback->keep, why)) return -1;
    return unlink(path) && errno != ENOENT ? rp_fail(why, "cannot remove %s: %m", path) : 0;
}

/* Replaces the pieces from `first` to before `end`, which follow each other. What is beyond the former length is kept
 * together with a range that reaches it. */
static int replace(const rp_rollback *rollback, const rp_former_file *former, int file, const rp_former_piece *first,
                   const rp_former_piece *end, rp_why *why)
{
    struct stat info;
    if (fstat(file, &info)) return rp_fail(why, "cannot roll %s back: %m", former->path);
    off_t from = first < end ? first->at : former->length, to = first < end ? end[-1].at + end[-1].size : from;
    bool to_the_end = to == former->length;
    to = to_the_end ? RP_MAX(info.st_size, to) : to;
    if (keep_range(rollback->keep, file, former->path, from, RP_MIN(to, info.st_size), why)) return -1;
    rp_rollback_note(rollback, former->path, RP_CHANGE_WRITE, from, to);
    for (const rp_former_piece *piece = first; piece < end; piece++) {
        RP_AUTO_FD int source = open(piece->source, O_RDONLY | O_CLOEXEC);
        if (source < 0 || rp_copy_range(source, piece->source_offset, file, piece->at, piece->size))
            return rp_fail(why, "cannot roll %s back: %m", former->path);
    }
    return to_the_end && ftruncate(file, former->length) ? rp_fail(why, "cannot roll %s back: %m", former->path) : 0;
}

/* Returns 1, 0 or -1. */
static int is_unchanged(const rp_former_file *former, rp_why *why)
{
    RP_AUTO_FD int file = rp_open_uncached(former->path, 0);
    struct stat info;
    if (file < 0 || fstat(file, &info)) return rp_check_presence(-1, former->path, why);
    return info.st_size == former->length ? rp_former_matches(former, file, why) : 0;
}

static int restore_contents(const rp_rollback *rollback, const rp_former_file *former, rp_why *why)
{
    rp_rollback_note(rollback, former->path, RP_CHANGE_WRITE, 0, 0);
    if (chmod(former->path, (former->mode & 07777) | S_IRUSR | S_IWUSR) && rp_is_io_error(errno))
        return rp_fail(why, "cannot roll %s back: %m", former->path);
    RP_AUTO_FD int file = open(former->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0) return rp_fail(why, "cannot roll %s back: %m", former->path);
    flock(file, LOCK_EX); /* against other hosts, where the file system can */
    const rp_former_piece *last = former->pieces + former->count;
    for (const rp_former_piece *first = former->pieces, *end; first < last; first = RP_MAX(end, first + 1)) {
        for (end = first;
             end < last && (end == first || end->at == end[-1].at + end[-1].size) && has_piece(file, end) <= 0;)
            end++;
        if (end > first && replace(rollback, former, file, first, end, why)) return -1;
    }
    if (replace(rollback, former, file, last, last, why)) return -1;
    return fsync(file) ? rp_fail(why, "cannot roll %s back: %m", former->path) : 0;
}

int rp_roll_back_file(const rp_rollback *rollback, const rp_former_file *former, rp_why *why)
{
    int unchanged = is_unchanged(former, why);
    if (unchanged < 0 || (!unchanged && restore_contents(rollback, former, why))) return -1;
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, rp_timespec_of(former->modified_ns)};
    bool failed = chmod(former->path, former->mode & 07777) || utimensat(AT_FDCWD, former->path, times, 0);
    /* Only its owner may do those. */
    return failed && rp_is_io_error(errno) ? rp_fail(why, "cannot roll %s back: %m", former->path) : 0;
}
