#include "cr/files/aliases.h"

#include "util/clock.h"
#include "util/file.h"
#include "util/memory.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* Adds to `times` when the journal's file at `path` was published. */
static int read_time(rp_json *times, const char *path, rp_why *why)
{
    struct stat info;
    if (stat(path, &info)) return rp_fail_unreadable(why, path);
    return rp_json_set(times, path, rp_timespec_ns(info.st_mtim));
}

/* The end of time for a path that is not there, such as "". */
static int64_t get_time(const rp_json *times, const char *path)
{
    return rp_json_field(times, path) ? rp_json_int(times, path) : INT64_MAX;
}

static int read_copy_times(rp_json *times, const rp_json *copies, rp_why *why)
{
    RP_JSON_VALUES (copy, (rp_json *)copies)
        if (read_time(times, json_object_get_string(copy), why)) return -1;
    return 0;
}

static int take_earlier_copies(rp_json *ours, const rp_json *theirs, rp_why *why)
{
    RP_AUTO_JSON rp_json *times = json_object_new_object();
    if (read_copy_times(times, ours, why) || read_copy_times(times, theirs, why)) return -1;
    json_object_object_foreach ((rp_json *)theirs, suffix, copy) {
        if (get_time(times, json_object_get_string(copy)) < get_time(times, rp_json_text(ours, suffix)))
            rp_json_set(ours, suffix, json_object_get(copy));
    }
    int64_t whole = get_time(times, rp_json_text(ours, RP_JOURNAL_COPY));
    json_object_object_foreach (ours, part, path) {
        if (get_time(times, json_object_get_string(path)) > whole) json_object_object_del(ours, part);
    }
    return 0;
}

int rp_aliases_unite(rp_json *changes, rp_why *why)
{
    static const char *const shared[] = {"mode", "length", "modified_ns", "tail", "copies"};
    RP_AUTO_JSON rp_json *firsts = json_object_new_object(), *times = json_object_new_object();
    RP_JSON_VALUES (change, changes) {
        const char *inode = rp_json_text(change, "inode"), *entry = rp_json_text(change, "entry");
        if (!rp_json_int(change, "links")) continue;
        if (read_time(times, entry, why)) return -1;
        if (get_time(times, entry) < get_time(times, rp_json_text(rp_json_field(firsts, inode), "entry")))
            rp_json_set(firsts, inode, json_object_get(change));
    }
    RP_JSON_VALUES (change, changes) {
        const rp_json *first = rp_json_field(firsts, rp_json_text(change, "inode"));
        if (first == change || rp_json_int(first, "links") < 2) continue;
        if (take_earlier_copies(rp_json_field(first, "copies"), rp_json_field(change, "copies"), why)) return -1;
        for (size_t i = 0; i < RP_LENGTH(shared); i++)
            rp_json_set(change, shared[i], json_object_get(rp_json_field(first, shared[i])));
        rp_json_set(change, "alias_of", rp_json_text(first, "path"));
    }
    return 0;
}

/* The two have the same contents by now. The one that stays is the one that more names lead to. */
int rp_aliases_link(const rp_rollback *rollback, const rp_json *changes, rp_why *why)
{
    RP_JSON_VALUES (change, changes) {
        const char *names[] = {rp_json_text(change, "alias_of"), rp_json_text(change, "path")};
        struct stat first, second;
        if (!*names[0]) continue;
        if (lstat(names[0], &first) || lstat(names[1], &second)) {
            if (rp_is_absence(errno)) continue;
            return rp_fail(why, "cannot examine %s or %s: %m", names[0], names[1]);
        }
        if (first.st_dev != second.st_dev || first.st_ino == second.st_ino) continue;
        const char *stays = names[second.st_nlink > first.st_nlink], *goes = names[stays == names[0]];
        rp_rollback_note(rollback, goes, RP_CHANGE_MOVE, 0, 0);
        if ((unlink(goes) && rp_is_io_error(errno)) || (link(stays, goes) && errno != EEXIST))
            return rp_fail(why, "cannot link %s to %s again: %m", goes, stays);
    }
    return 0;
}
