#include "cr/store.h"

#include "cr/checksum.h"
#include "cr/files/owner.h"
#include "cr/record.h"
#include "util/fault.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/params.h"
#include "util/retry.h"

#include <errno.h>
#include <fnmatch.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define DRAFT_SUFFIX ".partial"
#define MANIFEST "manifest.json"

char *rp_store_base(void)
{
    const char *base =
        *rp_params.snapc_base_global_snapshot_dir ? rp_params.snapc_base_global_snapshot_dir : getenv("HOME");
    const struct passwd *user = base && *base ? NULL : getpwuid(geteuid());
    return rp_absolute_path(user ? user->pw_dir : base && *base ? base : ".");
}

char *rp_store_path(const char *store, int sequence, bool draft)
{
    return rp_format("%s/%d%s", store, sequence, draft ? DRAFT_SUFFIX : "");
}

static char *manifest_path(const char *store, int sequence) { return rp_format("%s/%d/" MANIFEST, store, sequence); }

int *rp_store_list(const char *store, rp_why *why) { return rp_list_numbered_entries(store, why); }

/* Without head.json, or with one that is corrupt, the highest number counts. */
int rp_store_find_newest(const char *store, int *sequence, rp_why *why)
{
    if (rp_find_highest_number(store, sequence, why)) return -1;
    if (*sequence < 0) return 0;
    RP_AUTO char *path = rp_format("%s/head.json", store);
    RP_AUTO_JSON rp_json *head = rp_record_load(path, why);
    if (!head) return why->code == RP_ERROR_CORRUPT ? 0 : -1;
    if (rp_json_int(head, "highest") >= *sequence) *sequence = (int)rp_json_int(head, "sequence");
    return 0;
}

int rp_store_set_newest(const char *store, int sequence, rp_why *why)
{
    int newest, highest;
    if (rp_store_find_newest(store, &newest, why)) return -1;
    if (newest == sequence) return 0;
    if (rp_find_highest_number(store, &highest, why)) return -1;
    RP_AUTO char *path = rp_format("%s/head.json", store);
    RP_AUTO_JSON rp_json *head = json_object_new_object();
    rp_json_set(head, "sequence", sequence);
    rp_json_set(head, "highest", highest);
    return rp_record_store(path, head, why);
}

rp_json *rp_store_manifest(const char *store, int sequence, rp_why *why)
{
    RP_AUTO char *path = manifest_path(store, sequence);
    RP_AUTO_JSON rp_json *manifest = rp_record_load(path, why);
    if (!manifest) return NULL;
    int is_foreign = rp_json_int(manifest, "uid") != geteuid() ? 1 : rp_belongs_to_another_user(path, why);
    if (is_foreign < 0) return NULL;
    if (rp_json_int(manifest, "format") != RP_SNAPSHOT_FORMAT)
        rp_explain(
            why,
            "%s has format %d, but this release knows only format %d; use the release that made it, or a later one",
            path, (int)rp_json_int(manifest, "format"), RP_SNAPSHOT_FORMAT);
    else if (is_foreign) rp_explain(why, "%s belongs to another user, and only its owner can restart it", store);
    else return json_object_get(manifest);
    return NULL;
}

static void remove_drafts(const char *directory, const char *pattern)
{
    RP_AUTO char **names = rp_list_directory(directory);
    for (char **name = names; name && *name; name++) {
        RP_AUTO char *path = rp_format("%s/%s", directory, *name);
        if (!fnmatch(pattern, *name, FNM_EXTMATCH)) rp_remove_tree(path);
    }
}

void rp_store_tidy(const char *store)
{
    RP_AUTO char *code = rp_format("%s/code", store);
    remove_drafts(store, "@(?(work-)+([0-9])|exchange)" DRAFT_SUFFIX);
    remove_drafts(code, "draft.??????");
}

int rp_store_begin(const char *store, rp_why *why)
{
    int highest;
    if (rp_find_highest_number(store, &highest, why)) return -1;
    int sequence = highest + 1;
    RP_AUTO char *draft = rp_store_path(store, sequence, true), *files = rp_format("%s/files", draft);
    if (rp_remove_tree(draft) || mkdir(draft, 0700) || mkdir(files, 0700))
        return rp_fail(why, "cannot create %s: %m", draft);
    return sequence;
}

/* Makes the rename of snapshot `sequence` durable, and makes that snapshot the newest. */
static int publish_snapshot(const char *store, int sequence, rp_why *why)
{
    RP_AUTO char *parent = rp_format("%s/..", store), *head = rp_format("%s/head.json", store);
    if (rp_sync_path(store, why)) return -1;
    if (!sequence && rp_sync_path(parent, why) && errno != EACCES) return -1;
    /* It may count snapshots that the user has removed since. */
    if (unlink(head)) return errno == ENOENT ? 0 : rp_fail(why, "cannot remove %s: %m", head);
    return rp_sync_path(store, why);
}

int rp_store_commit(const char *store, int sequence, rp_json *manifest, rp_why *why)
{
    RP_AUTO char *draft = rp_store_path(store, sequence, true), *final = rp_store_path(store, sequence, false);
    RP_AUTO char *path = rp_format("%s/" MANIFEST, draft), *files = rp_format("%s/files", draft);
    rp_json_set(manifest, "format", RP_SNAPSHOT_FORMAT);
    rp_json_set(manifest, "sequence", sequence);
    rp_json_set(manifest, "time", (int64_t)time(NULL));
    rp_json_set(manifest, "uid", geteuid());
    if (rp_sync_path(files, why) || rp_record_store(path, manifest, why) || rp_fault("commit", why)) return -1;
    if (rename(draft, final)) return rp_fail(why, "cannot rename %s: %m", draft);
    rp_fault("committed", why);
    if (!publish_snapshot(store, sequence, why)) return 0;
    rename(final, draft);
    return -1;
}

void rp_store_abandon(const char *store, int sequence)
{
    RP_AUTO char *draft = rp_store_path(store, sequence, true);
    rp_remove_tree(draft);
}

static char *get_corrupt_mark_path(const char *store, int sequence)
{
    return rp_format("%s/%d/corrupt", store, sequence);
}

void rp_store_mark_corrupt(const char *store, int sequence, bool is_corrupt)
{
    RP_AUTO char *path = get_corrupt_mark_path(store, sequence);
    if (!is_corrupt) {
        unlink(path);
        return;
    }
    RP_AUTO char *snapshot = rp_store_path(store, sequence, false);
    for (int retry_count = 0; mknod(path, S_IFREG | 0600, 0) && rp_wait_for_retry(rp_is_io_error(errno), &retry_count);)
        continue;
    rp_sync_path(snapshot, &(rp_why){0});
}

int rp_store_is_marked_corrupt(const char *store, int sequence, rp_why *why)
{
    RP_AUTO char *path = get_corrupt_mark_path(store, sequence);
    return rp_path_exists(path, why);
}

void rp_store_prune(const char *store, int keep, bool any)
{
    rp_why why;
    RP_AUTO int *sequences = rp_store_list(store, &why);
    if (!sequences) return;
    size_t count = 0;
    while (sequences[count] >= 0) count++;
    while (count--) {
        RP_AUTO_JSON rp_json *manifest = rp_store_manifest(store, sequences[count], &why);
        if (!manifest || (!any && !rp_json_int(manifest, "automatic"))) continue;
        if (keep > 0) {
            keep -= rp_store_is_marked_corrupt(store, sequences[count], &why) == 0;
            continue;
        }
        /* A draft again first, so that a crash never leaves half a snapshot under a real name. */
        RP_AUTO char *final = rp_store_path(store, sequences[count], false),
                     *draft = rp_store_path(store, sequences[count], true);
        if (!rp_fault("drop", &why) && !rename(final, draft) && !rp_sync_path(store, &why) && !rp_fault("remove", &why))
            rp_remove_tree(draft);
    }
}

char *rp_report_text(const rp_json *report)
{
    return rp_format("the job stood still for %.3f s; %.1f MiB were durable after %.3f s",
                     (double)rp_json_int(report, "pause_ms") / 1000, (double)rp_json_int(report, "bytes") / (1 << 20),
                     (double)rp_json_int(report, "durable_ms") / 1000);
}

char *rp_store_get_exchange_path(const char *store) { return rp_format("%s/exchange" DRAFT_SUFFIX, store); }

char *rp_store_keep_path(const char *store)
{
    for (int number = 0;; number++) {
        char *path = rp_format("%s/kept/%d", store, number);
        if (access(path, F_OK)) return path;
        free(path);
    }
}
