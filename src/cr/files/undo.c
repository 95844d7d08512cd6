#include "cr/files/undo.h"

#include "cr/checksum.h"
#include "cr/files/aliases.h"
#include "cr/files/generations.h"
#include "cr/files/places.h"
#include "cr/files/sealed.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/nfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A change has the fields of its first entry, "entry" for where that is, and "copies": paths by their suffixes. */
static rp_json *new_change(const char *file, const char *store, bool optional, rp_why *why)
{
    RP_AUTO rp_journal_entry *entry = RP_NEW(rp_journal_entry);
    if (rp_journal_load_entry(file, entry)) {
        rp_fail_unreadable(why, file);
        return NULL;
    }
    const char *target = entry->texts + strlen(entry->texts) + 1;
    rp_journal_inode inode = rp_journal_inode_of(entry);
    RP_AUTO char *handle = rp_format("%" PRIx64, inode.handle);
    rp_json *change = json_object_new_object();
    rp_json_set(change, "entry", file);
    rp_json_set(change, "path", (char *)entry->texts);
    rp_json_set(change, "target", target);
    rp_json_set(change, "mode", (int64_t)entry->mode);
    rp_json_set(change, "length", entry->length);
    rp_json_set(change, "modified_ns", entry->modified_ns);
    rp_json_set(change, "tail", (int64_t)entry->tail);
    rp_json_set(change, "inode", handle);
    rp_json_set(change, "links", (int64_t)inode.links);
    rp_json_set(change, "optional", optional || rp_place_is_scratch(entry->texts, store));
    rp_json_set(change, "copies", json_object_new_object());
    return change;
}

static const char *copy_of(const rp_json *change, const char *suffix)
{
    return rp_json_text(rp_json_field(change, "copies"), suffix);
}

static const char *whole_of(const rp_json *change)
{
    return *copy_of(change, RP_JOURNAL_COPY) ? copy_of(change, RP_JOURNAL_COPY) : copy_of(change, RP_JOURNAL_LINK);
}

bool rp_undo_has_bytes(const rp_json *change)
{
    return change && json_object_object_length(rp_json_field(change, "copies"));
}

/* Bytes that one generation has no copy of did not change in it, so the next may have them. Entries are taken first,
 * and copies of a whole file last, since they end the search. */
static int read_generation(rp_json *by_key, const char *directory, const char *store, const char *prefix, bool optional,
                           rp_why *why)
{
    if (rp_revalidate_parents(directory)) return rp_fail(why, "cannot examine %s: %m", directory);
    RP_AUTO char **names = rp_list_optional_directory(directory, why);
    if (!names) return -1;
    for (rp_journal_file kind = RP_JOURNAL_ENTRY; kind <= RP_JOURNAL_WHOLE; kind++) {
        for (char **name = names; *name; name++) {
            if (rp_generation_file_kind(*name) != kind || strncmp(*name, prefix, strlen(prefix)) != 0) continue;
            RP_AUTO char *key = rp_format("%.*s", RP_JOURNAL_KEY, *name), *file = rp_format("%s/%s", directory, *name);
            rp_json *change = rp_json_field(by_key, key);
            if (kind == RP_JOURNAL_ENTRY && !change) {
                if (!(change = new_change(file, store, optional, why))) return -1;
                rp_json_set(by_key, key, change);
            } else if (kind != RP_JOURNAL_ENTRY && rp_json_int(change, "length") && !*whole_of(change) &&
                       !*copy_of(change, *name + RP_JOURNAL_KEY)) {
                rp_json_set(rp_json_field(change, "copies"), *name + RP_JOURNAL_KEY, file);
            }
        }
    }
    return 0;
}

int rp_undo_read(rp_json *changes, const rp_history *histories, int count, const char *scope, const char *only,
                 bool optional, rp_why *why)
{
    char prefix[RP_JOURNAL_KEY + 1] = "";
    if (only) rp_journal_key(only, prefix);
    RP_AUTO_JSON rp_json *by_key = json_object_new_object();
    for (const rp_history *history = histories; history < histories + count; history++) {
        RP_AUTO int *numbers = rp_generations_list(history->store, why);
        if (!numbers) return -1;
        for (const int *number = numbers; *number >= 0; number++) {
            RP_AUTO char *generation = rp_generation_path(history->store, *number),
                         *directory = rp_format("%s/%s", generation, scope);
            if (*number >= history->first && read_generation(by_key, directory, history->store, prefix, optional, why))
                return -1;
        }
    }
    if (rp_aliases_unite(by_key, why)) return -1;
    RP_JSON_VALUES (change, by_key)
        if (!rp_json_field(changes, rp_json_text(change, "path")))
            rp_json_set(changes, rp_json_text(change, "path"), json_object_get(change));
    return 0;
}

rp_json *rp_undo_list_directories(const rp_json *changes)
{
    rp_json *directories = json_object_new_array();
    RP_AUTO_JSON rp_json *seen = json_object_new_object();
    RP_JSON_VALUES (change, (rp_json *)changes) {
        RP_AUTO char *directory = rp_get_parent_directory(rp_json_text(change, "path"));
        if (!rp_json_field(seen, directory)) rp_json_push(directories, directory);
        rp_json_set(seen, directory, true);
    }
    return directories;
}

static rp_former_file former_of(const rp_json *change)
{
    rp_former_file former = {rp_json_text(change, "path"), rp_json_int(change, "mode"), rp_json_int(change, "length"),
                             .modified_ns = rp_json_int(change, "modified_ns")};
    for (off_t at = 0; at < former.length && rp_undo_has_bytes(change); at += RP_JOURNAL_BLOCK) {
        RP_AUTO char *suffix = rp_format(".%" PRId64, at / RP_JOURNAL_BLOCK);
        const char *block = copy_of(change, suffix), *source = *block ? block : whole_of(change);
        if (*source)
            RP_APPEND(former.pieces, former.count,
                      (rp_former_piece){rp_strdup(source), *block ? 0 : at, at,
                                        RP_MIN(former.length - at, RP_JOURNAL_BLOCK)});
    }
    return former;
}

/* Whether the file still has what the pieces leave out, as far as its size and its former end can tell: 1, 0 or -1. */
static int has_the_rest(const rp_former_file *former, uint64_t tail, rp_why *why)
{
    off_t needed = former->length;
    for (size_t i = former->count; i-- && former->pieces[i].at + former->pieces[i].size == needed;)
        needed = former->pieces[i].at;
    if (!needed) return 1;
    RP_AUTO_FD int file = rp_open_uncached(former->path, O_NOFOLLOW | O_NONBLOCK);
    struct stat info;
    if ((file < 0 && rp_is_io_error(errno)) || lstat(former->path, &info))
        return rp_check_presence(-1, former->path, why);
    if (!S_ISREG(info.st_mode) || info.st_size < needed) return 0;
    if (needed < former->length) return 1;
    uint64_t actual_tail = 0; /* also the journal's for a file that cannot be opened */
    if (file >= 0 && rp_journal_hash_tail(file, needed, &actual_tail))
        return rp_fail(why, "cannot read %s: %m", former->path);
    return actual_tail == tail;
}

static int check_copies(const rp_former_file *former, rp_why *why)
{
    const char *checked = "";
    off_t size = 0;
    for (const rp_former_piece *piece = former->pieces; piece < former->pieces + former->count; piece++) {
        struct stat info;
        if (strcmp(piece->source, checked) != 0)
            size = strcmp(strrchr(piece->source, '.'), RP_JOURNAL_LINK) != 0 ? rp_sealed_check(piece->source)
                   : stat(piece->source, &info)                              ? -1
                                                                             : info.st_size;
        checked = piece->source;
        if (size < 0) return rp_fail_unreadable(why, checked);
        if (size < piece->source_offset + piece->size)
            return rp_fail_corrupt(why, checked, "it no longer holds what %s was", former->path);
    }
    return 0;
}

/* This host's NFS cache may predate what the job did on others. */
static int revalidate_directories(const rp_json *changes, rp_why *why)
{
    RP_AUTO_JSON rp_json *directories = rp_undo_list_directories(changes);
    RP_JSON_EACH (directory, directories)
        if (rp_revalidate_parents(json_object_get_string(directory)))
            return rp_fail(why, "cannot examine %s: %m", json_object_get_string(directory));
    return 0;
}

int rp_undo_check(const rp_json *changes, rp_why *why)
{
    if (revalidate_directories(changes, why)) return -1;
    RP_JSON_VALUES (change, changes) {
        RP_AUTO_FORMER rp_former_file former = former_of(change);
        if (check_copies(&former, why)) return -1;
        if (rp_json_int(change, "optional")) continue;
        int is_complete = has_the_rest(&former, rp_json_int(change, "tail"), why);
        if (is_complete < 0) return -1;
        if (!is_complete)
            return rp_fail(why,
                           "%s no longer begins with the %jd bytes that the job had there; put that file back, or "
                           "remove %s to go on without them",
                           former.path, (intmax_t)former.length, rp_json_text(change, "entry"));
    }
    return 0;
}

/* Two names that were of different files, and that the job has since linked to one. Rolled back in place, each would
 * spoil the other. `inodes` has the changes seen so far. */
static bool has_been_linked(const rp_json *change, const struct stat *info, rp_json *inodes)
{
    static const char *const marks[] = {"length", "modified_ns", "tail"};
    if (!*whole_of(change) && rp_json_int(change, "length")) return false;
    if (!S_ISREG(info->st_mode) || info->st_nlink == 1) return false;
    RP_AUTO char *inode = rp_format("%ju %ju", (uintmax_t)info->st_dev, (uintmax_t)info->st_ino);
    const rp_json *other = rp_json_field(inodes, inode);
    if (!other) rp_json_set(inodes, inode, json_object_get((rp_json *)change));
    for (size_t i = 0; other && i < RP_LENGTH(marks); i++)
        if (rp_json_int(change, marks[i]) != rp_json_int(other, marks[i])) return true;
    return false;
}

/* Sets aside what is at the path now, unless it can be rolled back in place. */
static int clear_path(const rp_rollback *rollback, const rp_json *change, rp_json *inodes, rp_why *why)
{
    const char *path = rp_json_text(change, "path");
    char target[PATH_MAX] = "";
    struct stat info;
    if (lstat(path, &info) || (S_ISLNK(info.st_mode) && readlink(path, target, sizeof target - 1) < 0))
        return rp_check_presence(-1, path, why);
    bool is_other_file = (info.st_mode & S_IFMT) != (rp_json_int(change, "mode") & S_IFMT) ||
                         strcmp(target, rp_json_text(change, "target")) != 0;
    return is_other_file || has_been_linked(change, &info, inodes) ? rp_set_aside(rollback, path, why) : 0;
}

static int put_back(const rp_rollback *rollback, const rp_json *change, rp_why *why)
{
    RP_AUTO_FORMER rp_former_file former = former_of(change);
    RP_AUTO char *parent = rp_get_parent_directory(former.path);
    if (!former.mode || S_ISSOCK(former.mode)) return 0;
    if (rp_json_int(change, "optional")) {
        int is_possible = rp_check_presence(access(parent, W_OK), parent, why);
        if (is_possible > 0) is_possible = has_the_rest(&former, rp_json_int(change, "tail"), why);
        if (is_possible <= 0) return is_possible;
    }
    if (S_ISREG(former.mode)) return rp_roll_back_file(rollback, &former, why);
    if (!faccessat(AT_FDCWD, former.path, F_OK, AT_SYMLINK_NOFOLLOW)) return 0;
    if (!rp_is_absence(errno)) return rp_fail(why, "cannot examine %s: %m", former.path);
    rp_rollback_note(rollback, former.path, RP_CHANGE_WRITE, 0, 0);
    int failed = S_ISDIR(former.mode)   ? mkdir(former.path, 0700)
                 : S_ISLNK(former.mode) ? symlink(rp_json_text(change, "target"), former.path)
                                        : mknod(former.path, former.mode, 0);
    /* The next attempt would take it for one that has always been there. */
    if (!failed && !S_ISLNK(former.mode) && chmod(former.path, (former.mode & 07777) | S_IWUSR) &&
        rp_is_io_error(errno)) {
        rp_explain(why, "cannot bring %s back: %m", former.path);
        remove(former.path);
        return -1;
    }
    return failed && errno != EEXIST ? rp_fail(why, "cannot bring %s back: %m", former.path) : 0;
}

static int by_path(const void *a, const void *b)
{
    return strcmp(rp_json_text(*(rp_json *const *)a, "path"), rp_json_text(*(rp_json *const *)b, "path"));
}

/* Children go before their directories, and come back after them. */
int rp_undo(const rp_rollback *rollback, const rp_json *changes, rp_why *why)
{
    RP_AUTO_JSON rp_json *sorted = json_object_new_array(), *inodes = json_object_new_object();
    RP_JSON_VALUES (change, changes) rp_json_push(sorted, json_object_get(change));
    json_object_array_sort(sorted, by_path);
    for (size_t i = rp_json_length(sorted); i--;)
        if (clear_path(rollback, rp_json_at(sorted, i), inodes, why)) return -1;
    RP_JSON_EACH (change, sorted)
        if (put_back(rollback, change, why)) return -1;
    return rp_aliases_link(rollback, changes, why);
}
