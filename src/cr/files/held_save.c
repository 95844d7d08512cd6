#include "cr/checksum.h"
#include "cr/files/generations.h"
#include "cr/files/held.h"
#include "cr/files/places.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/nfs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SMALL_FILE = 1 << 20, SMALL_READABLE_FILE = 16 << 20, SAVED_END = 64 << 10 };

typedef struct {
    const rp_neighbourhood *rank;
    const rp_held_target *target;
    dev_t store_device;
    rp_json *changes; /* since the base; read on first use */
} saver;

/* All that the rank does with one path. */
typedef struct {
    const rp_holding *first;
    bool reads, writes, unseen;
} use;

static bool is_watched(const rp_holdings *holdings, pid_t pid)
{
    RP_EACH_HOLDING (held, holdings)
        if (held->pid == pid && !strcmp(held->path, RP_JOURNAL_POST)) return true;
    return false;
}

static use use_of(const rp_holdings *holdings, const rp_holding *first)
{
    use how = {.first = first};
    for (const rp_holding *held = first; held < holdings->items + holdings->count; held++) {
        if (held->gone || strcmp(held->path, first->path) != 0) continue;
        how.reads |= held->reads, how.writes |= held->writes;
        how.unseen |= held->writes && held->reads && (held->how == RP_HELD_MAPPED || !is_watched(holdings, held->pid));
    }
    return how;
}

/* The file's entry in the base, if all that has happened to it since is growth. */
static const rp_json *grown_from(saver *work, const char *path, const struct stat *info)
{
    const rp_json *before = NULL;
    RP_JSON_EACH (entry, work->target->base_list)
        if (!strcmp(rp_json_text(entry, "path"), path)) before = entry;
    if (!before || rp_json_int(before, "from") || (ino_t)rp_json_int(before, "inode") != info->st_ino ||
        rp_json_int(before, "length") < RP_JOURNAL_BLOCK || rp_json_int(before, "length") > info->st_size)
        return NULL;
    rp_why why;
    rp_history history = {work->target->store, work->target->base_generation};
    if (!work->changes) {
        RP_AUTO char *own = rp_generation_scope(work->target->host);
        RP_AUTO_JSON rp_json *changes = json_object_new_object();
        if (rp_undo_read(changes, &history, 1, own, NULL, false, &why) ||
            rp_undo_read(changes, &history, 1, RP_JOURNAL_SHARED, NULL, false, &why))
            return NULL;
        work->changes = json_object_get(changes);
    }
    const rp_json *change = rp_json_field(work->changes, path);
    if (!change) return rp_json_int(before, "modified_ns") == rp_timespec_ns(info->st_mtim) ? before : NULL;
    return rp_json_int(change, "length") && !rp_undo_has_bytes(change) &&
                   !rp_generations_check(history.store, history.first, &why)
               ? before
               : NULL;
}

static bool borrow(const rp_held_target *target, const char *name)
{
    RP_AUTO char *old = rp_held_piece_path(target->base, name), *new = rp_held_piece_path(target->snapshot, name);
    return *target->base && *name && (!link(old, new) || errno == EEXIST);
}

static int save_piece(const rp_held_target *target, int file, off_t at, off_t size, rp_json *pieces)
{
    RP_AUTO char *bytes = rp_alloc(size);
    errno = ENODATA;
    if (pread(file, bytes, size, at) != size) return -1;
    rp_checksum name = rp_checksum_of(bytes, size);
    RP_AUTO char *path = rp_held_piece_path(target->snapshot, name.text);
    rp_json_push(pieces, (char *)name.text);
    if (size == RP_JOURNAL_BLOCK && borrow(target, name.text)) return 0; /* sharing also shares damage */
    int copy = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (copy < 0) return errno == EEXIST ? 0 : -1;
    int result = rp_write_all(copy, bytes, size);
    return close(copy) ? -1 : result; /* NFS reports a failed write here, and not again */
}

static int save_pieces(saver *work, rp_json *entry, const struct stat *info, bool unseen, rp_why *why)
{
    const char *path = rp_json_text(entry, "path");
    off_t from = rp_json_int(entry, "from");
    const rp_json *before = from || unseen ? NULL : grown_from(work, path, info);
    rp_json *pieces = json_object_new_array();
    rp_json_set(entry, "pieces", pieces);
    RP_AUTO char *marker = rp_held_marker_path(work->target->snapshot, path, !from);
    RP_AUTO_FD int file = rp_open_uncached(path, 0), marked = open(marker, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    bool failed = file < 0 || marked < 0;
    for (off_t at = from; at < info->st_size && !failed; at += RP_JOURNAL_BLOCK) {
        rp_json *known = at + RP_JOURNAL_BLOCK <= rp_json_int(before, "length") && rp_json_field(before, "pieces")
                             ? rp_json_at(rp_json_field(before, "pieces"), at / RP_JOURNAL_BLOCK)
                             : NULL;
        if (known && borrow(work->target, json_object_get_string(known))) rp_json_push(pieces, json_object_get(known));
        else failed = save_piece(work->target, file, at, RP_MIN(info->st_size - at, RP_JOURNAL_BLOCK), pieces);
    }
    return failed ? rp_fail(why, "cannot save the open file %s: %m", path) : 0;
}

/* All hosts have flushed in the freeze step. Revalidation gives each of them, and CRIU, the same size. */
static int save_file(saver *work, rp_json *entry, use how, rp_place place, rp_why *why)
{
    struct stat info;
    if (rp_revalidate_attributes(AT_FDCWD, how.first->path) || stat(how.first->path, &info))
        return rp_fail(why, "cannot save the open file %s: %m", how.first->path);
    bool scratch = rp_json_int(entry, "scratch") && info.st_uid == geteuid();
    rp_json_set(entry, "length", info.st_size);
    if (!how.writes && !scratch) return 0;
    bool whole = scratch || how.unseen || place == RP_PLACE_HOST ||
                 info.st_size <= (how.reads ? SMALL_READABLE_FILE : SMALL_FILE);
    rp_json_set(entry, "from", whole ? 0 : info.st_size - SAVED_END);
    rp_json_set(entry, "mode", info.st_mode);
    rp_json_set(entry, "inode", (int64_t)info.st_ino);
    rp_json_set(entry, "modified_ns", rp_timespec_ns(info.st_mtim));
    rp_json_set(entry, "reread", how.reads);
    if (place == RP_PLACE_HOST && how.writes) rp_json_set(entry, "holders", rp_holders_of(work->rank, how.first));
    return save_pieces(work, entry, &info, how.unseen, why);
}

static int describe_directory(rp_json *entry, const char *path, bool written, rp_why *why)
{
    struct stat info;
    rp_json_set(entry, "directory", true);
    rp_json_set(entry, "written", written);
    return stat(path, &info) ? rp_check_presence(-1, path, why) : rp_json_set(entry, "mode", info.st_mode);
}

/* CRIU makes a deleted file anew in the directory where it was. */
static char *needed_path(const rp_holding *held)
{
    if (*held->path != '/' || rp_holding_is_memory(held)) return NULL;
    if (!held->gone) return S_ISREG(held->type) || S_ISDIR(held->type) ? rp_strdup(held->path) : NULL;
    if (held->how != RP_HELD_OPEN || !S_ISREG(held->type)) return NULL;
    return rp_format("%.*s", (int)RP_MAX(strrchr(held->path, '/') - held->path, 1), held->path);
}

rp_json *rp_held_save(const rp_neighbourhood *rank, const rp_json *carried, const rp_held_target *target, rp_why *why)
{
    RP_AUTO_JSON rp_json *list = json_object_new_array(), *seen = json_object_new_object();
    struct stat store;
    if (stat(target->snapshot, &store)) {
        rp_explain(why, "cannot examine %s: %m", target->snapshot);
        return NULL;
    }
    saver work = {rank, target, .store_device = store.st_dev};
    int result = 0;
    RP_EACH_HOLDING (held, rank->own) {
        RP_AUTO char *path = result ? NULL : needed_path(held);
        if (!path || rp_json_field(seen, path) || rp_json_field(carried, path)) continue;
        rp_json_set(seen, path, true);
        bool is_directory = held->gone || S_ISDIR(held->type);
        RP_AUTO char *inside = rp_format("%s%s", path, is_directory ? "/." : "");
        rp_place place = rp_place_of(inside, work.store_device);
        if (place == RP_PLACE_NONE) continue;
        rp_json *entry = json_object_new_object();
        rp_json_push(list, entry);
        rp_json_set(entry, "path", path);
        rp_json_set(entry, "scratch", rp_place_is_scratch(inside, target->store));
        if (is_directory) result = describe_directory(entry, path, held->gone, why);
        else result = save_file(&work, entry, use_of(rank->own, held), place, why);
    }
    json_object_put(work.changes);
    return result ? NULL : json_object_get(list);
}

int rp_held_flush(const rp_json *list, const char *snapshot, rp_why *why)
{
    RP_JSON_EACH (entry, list) {
        RP_JSON_EACH (name, rp_json_field(entry, "pieces")) {
            RP_AUTO char *piece = rp_held_piece_path(snapshot, json_object_get_string(name));
            if (rp_sync_path(piece, why)) return -1;
        }
        /* Other hosts must see it, and where the copy is only its end, the rest has to survive a crash by itself. */
        if (rp_json_field(entry, "pieces") && !rp_json_int(entry, "scratch") &&
            rp_sync_path(rp_json_text(entry, "path"), why) && errno != ENOENT)
            return -1;
    }
    return 0;
}
