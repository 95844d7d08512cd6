#include "runtime/launcher/snapshots.h"

#include "cr/claim.h"
#include "cr/store.h"
#include "runtime/launcher/console.h"
#include "runtime/launcher/history.h"
#include "runtime/launcher/home.h"
#include "runtime/launcher/job.h"
#include "runtime/launcher/pool.h"
#include "runtime/launcher/run.h"
#include "runtime/loop.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/params.h"
#include "util/retry.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_KEEP = 2 };

static rp_claim ownership = {-1, -1, NULL};
static int parent = -1, parent_generation, finished_with = RP_RUN_UNFINISHED;
static bool made_here, parent_is_corrupt;
static bool needs_fence; /* the hosts of the last run may still have unwritten changes to the job's files */
static bool has_run;     /* ranks have run since the restart from another directory, which cannot record that */
static bool abandons;    /* the restart leaves later snapshots behind */
static void (*on_lost)(const char *why);

static int check_ownership(rp_why *why) { return rp_claim_renew(&ownership, rp_job.store, why); }

static void renew(void *unused)
{
    rp_why why;
    if (check_ownership(&why) && why.code == RP_ERROR_BUSY) return on_lost(why.text);
    rp_after(rp_params.errmgr_host_timeout / RP_RENEWALS_PER_TIMEOUT, renew, unused);
}

/* Returns 1, 0 or -1. */
static int has_snapshots(const char *store, rp_why *why)
{
    int highest;
    return rp_find_highest_number(store, &highest, why) ? -1 : highest >= 0;
}

/* A directory that no launcher has ever claimed may be a working directory, with files of the user's under our names.
 */
static int refuse_namesakes(rp_why *why)
{
    static const char *const names[] = {"journal", "run.json", "head.json", "lock"};
    RP_AUTO char *claims = rp_format("%s/claims", rp_job.store);
    int is_ours = rp_path_exists(claims, why);
    for (size_t i = 0; i < RP_LENGTH(names) && !is_ours; i++) {
        RP_AUTO char *path = rp_format("%s/%s", rp_job.store, names[i]);
        struct stat info;
        if (lstat(path, &info)) is_ours = rp_check_presence(-1, path, why);
        else if ((info.st_size || S_ISDIR(info.st_mode)) && !(is_ours = has_snapshots(rp_job.store, why)))
            return rp_fail(why, "%s is not Reprise's, and would be lost; choose another directory for snapshots", path);
    }
    return is_ours < 0 ? -1 : 0;
}

static int claim(rp_why *why)
{
    if (ownership.lock >= 0) return 0;
    int exists = rp_path_exists(rp_job.store, why);
    if (exists < 0) return -1;
    made_here |= !exists;
    if (refuse_namesakes(why) || rp_claim_take(&ownership, rp_job.store, why)) return -1;
    rp_store_tidy(rp_job.store);
    rp_after(0, renew, NULL);
    return 0;
}

static int claim_unused(rp_why *why)
{
    if (claim(why)) return -1;
    RP_AUTO_JSON rp_json *run = rp_run_load(why);
    int is_used = run ? has_snapshots(rp_job.store, why) : -1;
    if (is_used < 0) return -1;
    if (is_used || rp_json_field(run, "status"))
        return rp_fail(
            why,
            "%s holds another run; go on with that one (--resume, or ompi-restart %s), or choose another directory",
            rp_job.store, rp_job.store);
    return rp_run_remove(why) || rp_history_erase(why) ? -1 : 0;
}

static int resolve_store(rp_why *why)
{
    char *resolved = realpath(rp_job.store, NULL);
    if (!resolved) return rp_fail(why, "cannot open the snapshot directory %s: %m", rp_job.store);
    rp_job.reference = rp_job.store = resolved;
    return 0;
}

static int use_named_directory(rp_why *why) { return claim_unused(why) ? -1 : resolve_store(why); }

/* The directory is made at the first checkpoint, so that a job that takes none leaves nothing. */
static int use_base_directory(rp_why *why)
{
    RP_AUTO char *base = rp_store_base();
    const char *fixed = rp_params.snapc_base_global_snapshot_ref;
    if (rp_make_directory(base, why)) return -1;
    RP_AUTO char *inside = rp_format("%s/.", base);
    if (access(inside, W_OK | X_OK))
        return rp_fail(why, "cannot write snapshots to %s: %m; choose a place with --checkpoint-dir", base);
    rp_job.reference = *fixed ? rp_strdup(fixed) : rp_format("ompi_global_snapshot_%d.ckpt", getpid());
    rp_job.store = rp_format("%s/%s", base, rp_job.reference);
    if (*fixed) return claim_unused(why);
    int exists;
    for (int again = 1; (exists = rp_path_exists(rp_job.store, why)) > 0;
         again++) { /* an earlier mpirun had this PID */
        free(rp_job.reference), free(rp_job.store);
        rp_job.reference = rp_format("ompi_global_snapshot_%d.%d.ckpt", getpid(), again);
        rp_job.store = rp_format("%s/%s", base, rp_job.reference);
    }
    return exists;
}

/* A bare name is looked for under the base directory first, as ompi-checkpoint prints it. */
static int find_origin(rp_why *why)
{
    static bool is_found;
    if (is_found) return 0;
    const char *typed = rp_job.origin;
    RP_AUTO char *base = rp_store_base(), *under_base = rp_format("%s/%s", base, typed);
    bool bare = !strchr(typed, '/');
    int is_in_base = bare ? has_snapshots(under_base, why) : 0;
    if (is_in_base < 0 && why->code == RP_ERROR_IO) return -1;
    int is_here = is_in_base > 0 ? 0 : bare ? rp_path_exists(typed, why) : 1;
    if (is_here < 0) return -1;
    RP_AUTO char *path = realpath(is_here ? typed : under_base, NULL);
    if (!path || access(path, R_OK | X_OK))
        return rp_fail(why, "cannot open the snapshot directory %s%s%s: %m", typed, bare ? ", here or in " : "",
                       bare ? base : "");
    rp_job.reference = rp_strdup(is_here ? path : typed);
    free(rp_job.origin);
    rp_job.origin = rp_strdup(path);
    is_found = true;
    return 0;
}

int rp_snapshots_find(rp_why *why)
{
    if (find_origin(why)) return -1;
    RP_AUTO int *sequences = rp_store_list(rp_job.origin, why);
    if (!sequences) return -1;
    if (sequences[0] < 0) return rp_fail(why, "%s holds no complete snapshot", rp_job.origin);
    int sequence = rp_job.sequence;
    if (sequence < 0 && rp_store_find_newest(rp_job.origin, &sequence, why)) return -1;
    rp_job.sequence = sequence;
    const int *found = sequences;
    while (*found >= 0 && *found != rp_job.sequence) found++;
    if (*found >= 0) return 0;
    return rp_fail(why, "%s has no complete snapshot %d; its snapshots run from %d to %d", rp_job.origin,
                   rp_job.sequence, sequences[0], found[-1]);
}

/* A manifest names its parent. Those that have been dropped, or a damaged manifest, leave only the order of numbers. */
static int find_earlier_snapshot(int *earlier, rp_why *why)
{
    RP_AUTO int *sequences = rp_store_list(rp_job.origin, why);
    if (!sequences) return -1;
    int latest = rp_job.manifest ? (int)rp_json_int(rp_job.manifest, "parent") : rp_job.sequence - 1;
    *earlier = -1;
    for (const int *each = sequences; *each >= 0 && *each <= latest; each++) *earlier = *each;
    return 0;
}

bool rp_snapshots_fall_back(rp_why *failure)
{
    if (failure->code != RP_ERROR_CORRUPT) return false;
    if (rp_job.manifest && parent >= 0) rp_store_mark_corrupt(rp_job.store, rp_job.sequence, true);
    int earlier;
    if (rp_job.sequence_is_named || find_earlier_snapshot(&earlier, failure) || earlier < 0) return false;
    rp_console_say("%s; trying snapshot %d instead", failure->text, earlier);
    json_object_put(rp_job.manifest);
    rp_job.manifest = rp_store_manifest(rp_job.origin, rp_job.sequence = earlier, failure);
    if (parent >= 0) parent = earlier;
    return rp_job.manifest || rp_snapshots_fall_back(failure);
}

void rp_snapshots_describe(rp_json *message)
{
    RP_AUTO char *base = parent < 0 || parent_is_corrupt ? rp_strdup("") : rp_store_path(rp_job.store, parent, false);
    rp_json_set(message, "store", rp_job.store);
    rp_json_set(message, "journal", rp_history_generation());
    rp_json_set(message, "base", base);
    rp_json_set(message, "base_generation", parent_generation);
    rp_json_set(message, "origin", rp_job.origin);
    rp_json_set(message, "generation", rp_json_int(rp_job.manifest, "generation"));
    rp_json_set(message, "abandons", abandons);
    rp_json_set(message, "fence", needs_fence);
    rp_json_set(message, "output_paths", rp_history_list_output_paths());
}

int64_t rp_snapshots_group(void) { return rp_job.manifest ? rp_json_int(rp_job.manifest, "group") : getegid(); }
int rp_snapshots_finished_with(void) { return finished_with; }

static int load_manifest(rp_why *why)
{
    json_object_put(rp_job.manifest);
    if (!(rp_job.manifest = rp_store_manifest(rp_job.origin, rp_job.sequence, why)) && !rp_snapshots_fall_back(why))
        return -1;
    rp_job.size = (int)rp_json_int(rp_job.manifest, "size");
    json_object_put(rp_job.programs);
    rp_job.programs = json_object_get(rp_json_field(rp_job.manifest, "programs"));
    json_object_object_foreach (rp_json_field(rp_job.manifest, "options"), name, value) {
        if (!rp_json_field(rp_job.options, name)) rp_json_set(rp_job.options, name, json_object_get(value));
    }
    RP_AUTO char *settings = rp_strdup(rp_json_text(rp_job.manifest, "settings"));
    RP_AUTO char *criu = rp_strdup(rp_params.crs_criu_path);
    if (rp_params_parse(settings, "the snapshot", RP_FROM_SNAPSHOT, why)) return -1;
    /* Where CRIU was is a fact about the old host. */
    return access(rp_params.crs_criu_path, X_OK) ? rp_param_set("crs_criu_path", criu, RP_FROM_SNAPSHOT, why) : 0;
}

static int open_for_restart(rp_why *why)
{
    if (rp_snapshots_find(why)) return -1;
    RP_AUTO char *chosen = rp_job.store ? realpath(rp_job.store, NULL) : NULL;
    if (rp_job.store && !chosen && rp_check_presence(-1, rp_job.store, why)) return -1;
    if (rp_job.store && (!chosen || strcmp(chosen, rp_job.origin) != 0))
        return load_manifest(why) || use_named_directory(why) ? -1 : 0;
    rp_job.store = rp_job.origin;
    if (load_manifest(why)) return -1;
    if (claim(why))
        return why->code == RP_ERROR_BUSY || why->code == RP_ERROR_IO
                   ? -1
                   : rp_fail(why, "%s; give --checkpoint-dir a place for new snapshots", why->text);
    parent = rp_job.sequence;
    return 0;
}

/* An attempt that left no snapshot is undone, if it was of this very command. */
static int resume(rp_why *why)
{
    if (claim(why) || resolve_store(why)) return -1;
    RP_AUTO_JSON rp_json *run = rp_run_load(why), *asked = json_object_get(rp_job.programs);
    if (!run) return -1;
    bool same = !rp_run_match(asked, rp_json_field(run, "programs"), why);
    if (rp_json_field(run, "status")) return same ? finished_with = (int)rp_json_int(run, "status"), 0 : -1;
    int can_restart = has_snapshots(rp_job.store, why);
    if (can_restart < 0) return -1;
    if (can_restart) {
        rp_job.origin = rp_strdup(rp_job.store);
        return open_for_restart(why) ? -1 : rp_run_match(asked, rp_job.programs, why);
    }
    if ((same && rp_history_undo_all(run, why)) || rp_history_erase(why) || rp_home_locate(why)) return -1;
    return rp_run_store(RP_RUN_UNFINISHED, why);
}

/* It may be called again after a failure. A job that may come to start over needs a journal from its beginning. */
static int open_directory(bool is_named, rp_why *why)
{
    if (rp_job.resume   ? resume(why)
        : rp_job.origin ? open_for_restart(why)
        : is_named      ? use_named_directory(why)
                        : use_base_directory(why))
        return -1;
    if (finished_with >= 0) return 0;
    if (rp_home_locate(why)) return -1;
    if (!rp_job.manifest && !rp_job.resume && !rp_json_int(rp_job.options, "recover")) return 0;
    return claim(why) ? -1 : rp_history_continue(why);
}

int rp_snapshots_open(void (*lost)(const char *why), rp_why *why)
{
    bool is_named = rp_job.store;
    on_lost = lost;
    for (int retry_count = 0; open_directory(is_named, why);)
        if (!rp_wait_for_retry(why->code == RP_ERROR_IO, &retry_count)) return -1;
    return 0;
}

int rp_snapshots_prepare_restart(rp_why *why)
{
    int is_stopped = has_run ? 0 : rp_claim_is_stopped(rp_job.origin, why);
    needs_fence = !is_stopped;
    return is_stopped < 0 ? -1 : rp_history_clear_exchange(why);
}

int rp_snapshots_follow_origin(rp_why *why)
{
    if (parent < 0) return 0;
    int highest;
    if (rp_find_highest_number(rp_job.store, &highest, why)) return -1;
    abandons = highest > parent;
    parent_generation = (int)rp_json_int(rp_job.manifest, "generation");
    if (rp_run_remove(why) || rp_claim_set_stopped(rp_job.store, false, why)) return -1;
    return rp_store_set_newest(rp_job.store, parent, why);
}

void rp_snapshots_complete_restart(void)
{
    has_run = true;
    if (parent >= 0) rp_store_mark_corrupt(rp_job.store, parent, false);
    rp_history_clear_exchange(&(rp_why){0});
}

int rp_snapshots_go_back(rp_why *why)
{
    if (parent < 0 && !rp_job.origin) return rp_history_undo_all(NULL, why);
    if (parent >= 0) {
        rp_job.origin = rp_job.store;
        rp_job.sequence_is_named &= rp_job.sequence == parent;
        rp_job.sequence = parent;
    }
    json_object_put(rp_job.manifest);
    rp_job.manifest = rp_store_manifest(rp_job.origin, rp_job.sequence, why);
    return rp_job.manifest ? 0 : -1;
}

int rp_snapshots_mark(const char *mark, rp_why *why)
{
    for (int retry_count = 0; claim(why) || rp_claim_mark(&ownership, mark, why);)
        if (!rp_wait_for_retry(why->code == RP_ERROR_IO, &retry_count)) return -1;
    return 0;
}

/* A new snapshot must not share the chunks of one that has been found corrupt. */
int rp_snapshots_begin(rp_why *why)
{
    if (claim(why) || check_ownership(why) || rp_history_prepare(why)) return -1;
    int is_marked = parent < 0 ? 0 : rp_store_is_marked_corrupt(rp_job.store, parent, why);
    parent_is_corrupt = is_marked;
    return is_marked < 0 ? -1 : rp_store_begin(rp_job.store, why);
}

int rp_snapshots_commit(int sequence, rp_json *manifest, rp_why *why)
{
    RP_AUTO char *settings = rp_params_dump(RP_FROM_SNAPSHOT);
    rp_json_set(manifest, "parent", parent);
    rp_json_set(manifest, "size", rp_job.size);
    rp_json_set(manifest, "programs", json_object_get(rp_job.programs));
    rp_json_set(manifest, "options", json_object_get(rp_job.options));
    rp_json_set(manifest, "settings", settings);
    rp_json_set(manifest, "hosts", rp_pool_describe());
    rp_json_set(manifest, "group", rp_snapshots_group());
    if (rp_home_describe(manifest, why) || rp_history_sync_output(why) || check_ownership(why) ||
        rp_store_commit(rp_job.store, sequence, manifest, why))
        return -1;
    parent = sequence;
    parent_generation = (int)rp_json_int(manifest, "generation");
    int keep = (int)rp_json_int(rp_job.options, "keep");
    rp_store_prune(rp_job.store, keep ? keep : DEFAULT_KEEP, keep);
    rp_history_compact();
    return 0;
}

static void remove_unused(void)
{
    static const char *const parts[] = {"code", "journal", "claims", "lock"};
    for (size_t i = 0; i < RP_LENGTH(parts); i++) {
        RP_AUTO char *path = rp_format("%s/%s", rp_job.store, parts[i]);
        rp_remove_tree(path);
    }
    rmdir(rp_job.store);
}

/* A directory that cannot be listed is taken to have snapshots, so nothing is removed. */
static void record_end(int status, bool is_at_snapshot)
{
    rp_why why;
    bool is_used = has_snapshots(rp_job.store, &why);
    if (is_at_snapshot) rp_claim_set_stopped(rp_job.store, true, &why); /* without it a restart only does more work */
    for (int retry_count = 0; status >= 0 && (is_used || rp_job.resume) && rp_run_store(status, &why);) {
        if (rp_wait_for_retry(why.code == RP_ERROR_IO, &retry_count)) continue;
        rp_say("the job has finished, but --resume will not know it: %s", why.text);
        break;
    }
    rp_history_clear_exchange(&why);
    if (!is_used && status >= 0) rp_history_erase(&why);
    if (!is_used && !rp_job.resume && made_here) remove_unused();
}

void rp_snapshots_close(int status, bool is_at_snapshot)
{
    rp_why why;
    if (ownership.lock < 0) return;
    bool is_owner;
    int retry_count = 0;
    do is_owner = !check_ownership(&why);
    while (!is_owner && rp_wait_for_retry(why.code == RP_ERROR_IO, &retry_count));
    if (is_owner) record_end(status, is_at_snapshot);
    rp_claim_release(&ownership);
    rp_home_close();
}
