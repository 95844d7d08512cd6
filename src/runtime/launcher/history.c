#include "runtime/launcher/history.h"

#include "cr/files/generations.h"
#include "cr/files/stale_clients.h"
#include "cr/files/undo.h"
#include "cr/store.h"
#include "runtime/launcher/console.h"
#include "runtime/launcher/home.h"
#include "runtime/launcher/job.h"
#include "runtime/launcher/pool.h"
#include "util/file.h"
#include "util/maps.h"
#include "util/memory.h"
#include "util/nfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OUTPUT_SCOPE "output"

static int current = -1;
static char *generation;
static bool output_is_noted, has_run;

static int enter(int number)
{
    free(generation);
    generation = rp_generation_path(rp_job.store, current = number);
    output_is_noted = false;
    return current;
}

int rp_history_erase(rp_why *why)
{
    RP_AUTO char *journal = rp_format("%s/journal", rp_job.store);
    return rp_remove_tree(journal) ? rp_fail(why, "cannot remove %s: %m", journal) : 0;
}

int rp_history_continue(rp_why *why)
{
    RP_AUTO char *journal = rp_format("%s/journal", rp_job.store);
    int last;
    if (rp_find_highest_number(journal, &last, why)) return -1;
    return rp_generation_make(rp_job.store, enter(RP_MAX(last, 0)), why);
}

const char *rp_history_generation(void) { return generation ? generation : ""; }
int rp_history_prepare(rp_why *why) { return rp_generation_make(rp_job.store, current + 1, why); }
int rp_history_advance(void) { return enter(current + 1); }

/* A snapshot whose manifest cannot be read may only be out of reach for the moment. One whose manifest is corrupt needs
 * no journal. */
void rp_history_compact(void)
{
    rp_why why;
    RP_AUTO int *needed = rp_store_list(rp_job.store, &why);
    if (!needed) return;
    int *end = needed;
    for (const int *sequence = needed; *sequence >= 0; sequence++) {
        RP_AUTO_JSON rp_json *manifest = rp_store_manifest(rp_job.store, *sequence, &why);
        if (manifest) *end++ = (int)rp_json_int(manifest, "generation");
        else if (why.code != RP_ERROR_CORRUPT) return;
    }
    *end = -1;
    rp_generations_compact(rp_job.store, needed, current);
}

/* The path of the regular file that `fd` has open, to be freed, or NULL. It asks no file server. */
static char *get_file_path(int fd)
{
    RP_AUTO char *link = rp_format("/proc/self/fd/%d", fd);
    char path[PATH_MAX] = "";
    struct statx info;
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &info) || !S_ISREG(info.stx_mode)) return NULL;
    return readlink(link, path, sizeof path - 1) < 0 || rp_path_is_deleted(path) ? NULL : rp_strdup(path);
}

rp_json *rp_history_list_output_paths(void)
{
    rp_json *paths = json_object_new_array();
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        RP_AUTO char *path = get_file_path(fd);
        if (path) rp_json_push(paths, path);
    }
    return paths;
}

int rp_history_clear_exchange(rp_why *why)
{
    RP_AUTO char *exchange = rp_store_get_exchange_path(rp_job.store);
    return rp_revalidate_parents(exchange) || rp_remove_tree(exchange) ? rp_fail(why, "cannot remove %s: %m", exchange)
                                                                       : 0;
}

void rp_history_note_output(void)
{
    has_run = true;
    if (output_is_noted || !generation) return;
    output_is_noted = true;
    RP_AUTO char *path = get_file_path(STDOUT_FILENO);
    rp_journal_post post;
    rp_generation_post(&post, generation, "");
    snprintf(post.shared, sizeof post.shared, OUTPUT_SCOPE), snprintf(post.own, sizeof post.own, OUTPUT_SCOPE);
    if (path) rp_journal_note(&post, path, RP_CHANGE_WRITE, 0, 0);
}

int rp_history_sync_output(rp_why *why)
{
    RP_AUTO char *path = get_file_path(STDOUT_FILENO);
    return path && fsync(STDOUT_FILENO) && rp_is_io_error(errno) ? rp_fail(why, "cannot flush %s to disk: %m", path)
                                                                 : 0;
}

/* In a recovery, a file that also takes standard error has just been told why, and is left as it is. */
static int undo_output(rp_history history, const char *keep, rp_why *why)
{
    RP_AUTO char *path = get_file_path(STDOUT_FILENO), *errors = get_file_path(STDERR_FILENO);
    RP_AUTO_JSON rp_json *ours = json_object_new_object();
    if (!path || (has_run && errors && !strcmp(path, errors))) return 0;
    if (access(path, R_OK | W_OK)) return rp_check_presence(-1, path, why);
    if (rp_undo_read(ours, &history, 1, OUTPUT_SCOPE, path, true, why)) return why->code == RP_ERROR_CORRUPT ? 0 : -1;
    if (!rp_json_field(ours, path)) return 0;
    int result = rp_undo(&(rp_rollback){.keep = keep}, ours, why);
    return lseek(STDOUT_FILENO, 0, SEEK_END) < 0 ? rp_fail(why, "cannot seek in %s: %m", path) : result;
}

int rp_history_undo_output(const char *keep, rp_why *why)
{
    return undo_output((rp_history){rp_job.origin, (int)rp_json_int(rp_job.manifest, "generation")}, keep, why);
}

/* The shared files, and those of this host's own disks. */
static rp_json *read_reachable_changes(const rp_history *history, rp_why *why)
{
    RP_AUTO_JSON rp_json *changes = json_object_new_object(), *hosts = rp_generations_hosts(history->store, why);
    if (!hosts || rp_undo_read(changes, history, 1, RP_JOURNAL_SHARED, NULL, true, why)) return NULL;
    json_object_object_foreach (hosts, scope, name) {
        if (rp_host_is_local(&(rp_listed_host){.name = (char *)json_object_get_string(name)}) &&
            rp_undo_read(changes, history, 1, scope, NULL, true, why))
            return NULL;
    }
    return json_object_get(changes);
}

int rp_history_undo_all(const rp_json *run, rp_why *why)
{
    rp_history history = {rp_job.store, 0};
    RP_AUTO char *keep = rp_store_keep_path(rp_job.store), *exchange = rp_store_get_exchange_path(rp_job.store);
    RP_AUTO_JSON rp_json *changes = read_reachable_changes(&history, why), *outputs = rp_history_list_output_paths();
    bool failed = !changes || (run && rp_home_relocate_changes(run, changes, why)) || rp_undo_check(changes, why) ||
                  rp_history_clear_exchange(why) || rp_fence_files(exchange, changes, outputs, why) ||
                  rp_publish_changed_directories(exchange, changes, why) ||
                  rp_undo(&(rp_rollback){.keep = keep}, changes, why) || undo_output(history, keep, why);
    rp_history_report(keep);
    return failed ? rp_fail_with_prefix(why, "cannot take back what the job did before it had a snapshot: ") : 0;
}

void rp_history_report(const char *keep)
{
    if (!access(keep, F_OK)) rp_console_say("files were rolled back; what they lost is in %s", keep);
}
