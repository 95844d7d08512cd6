#include "cr/files/held.h"

#include "cr/checksum.h"
#include "cr/files/places.h"
#include "cr/files/stale_clients.h"
#include "cr/mounts.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/nfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *rp_held_piece_path(const char *snapshot, const char *name) { return rp_format("%s/files/%s", snapshot, name); }

char *rp_held_marker_path(const char *snapshot, const char *path, bool whole)
{
    rp_checksum name = rp_checksum_of(path, strlen(path));
    return rp_format("%s/files/%s.%s", snapshot, name.text, whole ? "whole" : "end");
}

int rp_held_is_marked(const char *snapshot, const char *path, bool whole, rp_why *why)
{
    RP_AUTO char *marker = rp_held_marker_path(snapshot, path, whole);
    return rp_path_exists(marker, why);
}

static bool is_saved(const rp_json *entry) { return rp_json_field(entry, "pieces"); }

static rp_former_file former_of(const rp_json *entry, const char *snapshot)
{
    rp_former_file former = {rp_json_text(entry, "path"), rp_json_int(entry, "mode"), rp_json_int(entry, "length"),
                             .modified_ns = rp_json_int(entry, "modified_ns")};
    RP_JSON_EACH (name, rp_json_field(entry, "pieces")) {
        off_t at = rp_json_int(entry, "from") + (off_t)name_at * RP_JOURNAL_BLOCK;
        RP_APPEND(former.pieces, former.count,
                  (rp_former_piece){rp_held_piece_path(snapshot, json_object_get_string(name)), 0, at,
                                    RP_MIN(former.length - at, RP_JOURNAL_BLOCK)});
    }
    return former;
}

static int verify(const rp_json *entry, const char *snapshot, rp_why *why)
{
    RP_JSON_EACH (name, rp_json_field(entry, "pieces")) {
        RP_AUTO char *path = rp_held_piece_path(snapshot, json_object_get_string(name));
        if (rp_verify_file(path, json_object_get_string(name), why)) return -1;
    }
    return 0;
}

int rp_held_verify(const rp_json *list, const char *snapshot, rp_why *why)
{
    RP_JSON_EACH (entry, list)
        if (verify(entry, snapshot, why)) return -1;
    return 0;
}

static rp_checksum contents_of(const rp_json *entry)
{
    const char *names = json_object_to_json_string(rp_json_field(entry, "pieces"));
    return rp_checksum_of(names, strlen(names));
}

/* True for the first caller on this host. */
static bool claim(const char *task, const rp_json *entry)
{
    const char *path = rp_json_text(entry, "path");
    rp_checksum name = rp_checksum_of(path, strlen(path)), contents = contents_of(entry);
    RP_AUTO char *marker = rp_format(RP_SANDBOX_HOME "/%s-%s-%s", task, name.text, contents.text);
    return !mkdir(marker, 0700) || errno != EEXIST;
}

static char *directory_of(const rp_json *entry)
{
    const char *path = rp_json_text(entry, "path");
    return rp_json_int(entry, "directory") ? rp_strdup(path) : rp_get_parent_directory(path);
}

/* Returns 1, 0 or -1. */
static int can_be_made(const char *path, rp_why *why)
{
    char above[PATH_MAX];
    rp_place_above(path, above);
    return rp_check_presence(access(above, W_OK), above, why);
}

static int check_directory(const rp_json *entry, const rp_held_origin *origin, rp_why *why)
{
    const char *path = rp_json_text(entry, "path");
    int is_available = rp_path_exists(path, why), cause = errno;
    if (!is_available && !origin->moving)
        is_available = rp_json_int(entry, "scratch") ? 1 : origin->has_change(path, why);
    if (!is_available && !origin->moving && rp_json_int(entry, "written")) is_available = can_be_made(path, why);
    if (is_available) return is_available < 0 ? -1 : 0;
    errno = cause;
    return rp_fail(why, "it needs the directory %s: %m", path);
}

static int check_read(const rp_json *entry, const rp_held_origin *origin, rp_why *why)
{
    const char *path = rp_json_text(entry, "path");
    struct stat info = {0};
    int cause = rp_revalidate_attributes(AT_FDCWD, path) || stat(path, &info) ? errno : 0;
    if (!cause && info.st_size == rp_json_int(entry, "length")) return 0;
    int is_restored = rp_held_is_marked(origin->snapshot, path, true, why);
    if (!is_restored) is_restored = rp_held_is_marked(origin->snapshot, path, false, why);
    if (!is_restored) is_restored = origin->has_change(path, why);
    if (is_restored) return is_restored < 0 ? -1 : 0;
    if (cause) return errno = cause, rp_fail(why, "it needs %s: %m", path);
    return rp_fail(why, "%s has changed since the checkpoint, from %" PRId64 " bytes to %jd; put the old one back",
                   path, rp_json_int(entry, "length"), (intmax_t)info.st_size);
}

/* Of a file that has only its end saved. */
static int check_large(const rp_json *entry, const rp_held_origin *origin, rp_why *why)
{
    RP_AUTO_FORMER rp_former_file former = former_of(entry, origin->snapshot);
    RP_AUTO_FD int file = rp_open_uncached(former.path, 0);
    struct stat info = {0};
    int cause = file < 0 || fstat(file, &info) ? errno : 0;
    int matches = file < 0 || cause ? 0 : rp_former_matches(&former, file, why);
    if (matches < 0) return -1;
    if (matches &&
        (!rp_json_int(entry, "reread") || origin->copied || rp_timespec_ns(info.st_mtim) == former.modified_ns))
        return 0;
    int is_journaled = origin->has_change(former.path, why);
    if (is_journaled) return is_journaled < 0 ? -1 : 0;
    if (cause) return errno = cause, rp_fail(why, "it writes to %s: %m", former.path);
    if (!matches)
        return rp_fail(why, "%s no longer begins with the %jd bytes that the job had written; put that file back",
                       former.path, (intmax_t)former.length);
    return rp_fail(why,
                   "%s has been changed, and this snapshot directory has no record of how; if it has at most grown, "
                   "say so with: touch -d @%" PRId64 ".%09" PRId64 " FILE",
                   former.path, former.modified_ns / RP_SECOND, former.modified_ns % RP_SECOND);
}

static int check_written(const rp_json *entry, const rp_held_origin *origin, rp_why *why)
{
    const char *path = rp_json_text(entry, "path");
    if (verify(entry, origin->snapshot, why)) return -1;
    if (rp_json_int(entry, "from")) return check_large(entry, origin, why);
    struct stat info;
    if (stat(path, &info) ? rp_json_int(entry, "scratch") || can_be_made(path, why) > 0
                          : info.st_uid == geteuid() || !access(path, W_OK))
        return 0;
    return rp_fail(why, "it writes to %s: %m", path);
}

/* A rank that moves takes its host's own files along, unless it shares them with one that stays. */
static int check_moving(const rp_json *entry, const char *snapshot, rp_why *why)
{
    RP_AUTO_FORMER rp_former_file former = former_of(entry, snapshot);
    RP_AUTO_FD int file = rp_open_uncached(former.path, 0);
    struct stat info;
    if (file < 0 && errno == ENOENT && (rp_json_int(entry, "scratch") || rp_json_field(entry, "holders")) &&
        can_be_made(former.path, why) > 0)
        return 0;
    if (file < 0 || fstat(file, &info)) return rp_fail(why, "it writes to %s: %m", former.path);
    int matches = info.st_size == former.length ? rp_former_matches(&former, file, why) : 0;
    if (matches) return matches < 0 ? -1 : 0;
    return rp_fail(why, "it writes to %s, which is another file on this host", former.path);
}

/* Ranks that were on different hosts may each have had a file of their own under one name, as in /tmp. */
static int refuse_namesakes(const rp_json *entry, rp_why *why)
{
    const char *path = rp_json_text(entry, "path");
    rp_checksum name = rp_checksum_of(path, strlen(path)), contents = contents_of(entry), first = {""};
    RP_AUTO char *marker = rp_format(RP_SANDBOX_HOME "/file-%s-%d", name.text, rp_json_int(entry, "from") != 0);
    if (!symlink(contents.text, marker) || readlink(marker, first.text, sizeof first.text - 1) < 0 ||
        !strcmp(first.text, contents.text))
        return 0;
    return rp_fail(why,
                   "it writes to %s, and so does a rank from another host, where that was another file; keep the two "
                   "on different hosts",
                   path);
}

static int check(const rp_json *entry, const rp_held_origin *origin, rp_why *why)
{
    const char *path = rp_json_text(entry, "path");
    if (rp_revalidate_parents(path)) return rp_fail(why, "cannot examine %s: %m", path);
    if (rp_json_int(entry, "directory")) return check_directory(entry, origin, why);
    if (!is_saved(entry)) return check_read(entry, origin, why);
    if (rp_holders_check(rp_json_field(entry, "holders"), origin->ranks, path, why)) return -1;
    if (origin->moving) return check_moving(entry, origin->snapshot, why);
    return refuse_namesakes(entry, why) || (claim("check", entry) && check_written(entry, origin, why)) ? -1 : 0;
}

int rp_held_check(const rp_json *list, const rp_held_origin *origin, rp_why *why)
{
    RP_JSON_EACH (entry, list)
        if (check(entry, origin, why)) return -1;
    return 0;
}

int rp_held_request_fences(const rp_json *list, const char *exchange, rp_why *why)
{
    RP_JSON_EACH (entry, list) {
        bool is_saved_whole = is_saved(entry) && !rp_json_int(entry, "from");
        if (is_saved_whole && rp_request_fence(exchange, rp_json_text(entry, "path"), why)) return -1;
    }
    return 0;
}

int rp_held_provide(const rp_json *list, rp_why *why)
{
    RP_JSON_EACH (entry, list) {
        RP_AUTO char *directory = directory_of(entry);
        bool is_directory = rp_json_int(entry, "directory");
        bool to_be_written = is_directory ? rp_json_int(entry, "written") : access(rp_json_text(entry, "path"), F_OK);
        if ((!is_directory && !is_saved(entry)) || !access(directory, to_be_written ? W_OK : F_OK)) continue;
        if (rp_json_int(entry, "scratch") ? rp_mounts_provide(directory, why) : rp_make_directory(directory, why))
            return -1;
        if (is_directory) chmod(directory, (rp_json_int(entry, "mode") & 07777) | S_IRWXU); /* CRIU compares it */
    }
    return 0;
}

int rp_held_roll_back(const rp_json *list, const char *snapshot, const rp_rollback *rollback, rp_why *why)
{
    RP_JSON_EACH (entry, list) {
        if (!is_saved(entry)) continue;
        int is_done = rollback->keep ? !claim("roll-back", entry) : rp_path_exists(rp_json_text(entry, "path"), why);
        if (is_done < 0) return -1;
        if (is_done) continue;
        RP_AUTO_FORMER rp_former_file former = former_of(entry, snapshot);
        /* A mapping will change it unannounced. */
        if (!rp_json_int(entry, "from")) rp_rollback_note(rollback, former.path, RP_CHANGE_MOVE, 0, 0);
        if (rp_roll_back_file(rollback, &former, why)) return -1;
    }
    return 0;
}
