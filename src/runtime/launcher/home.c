#include "runtime/launcher/home.h"

#include "runtime/launcher/job.h"
#include "util/file.h"
#include "util/memory.h"

#include <string.h>
#include <unistd.h>

enum { ENTRY_LIMIT = 64 };

static struct {
    char *path, *location; /* as the ranks see it, and where it is; empty if it is not known */
    bool needs_mount_point;
} home;

/* The names in `directory`, without the one that the relative path `within` to the snapshots starts with, and without
 * hidden ones, which a copy by wildcard leaves behind. At most `limit` of them, as the keys of a new record. */
static rp_json *list_entries(const char *directory, const char *within, int limit, rp_why *why)
{
    RP_AUTO char **names = rp_list_directory(directory);
    if (!names && rp_check_presence(-1, directory, why)) return NULL;
    rp_json *entries = json_object_new_object();
    for (char **name = names; name && *name && json_object_object_length(entries) < limit; name++)
        if (**name != '.' && !(*within && rp_path_is_under(within + 1, *name))) rp_json_set(entries, *name, true);
    return entries;
}

static int count_common_entries(const rp_json *entries, const rp_json *others)
{
    int count = 0;
    json_object_object_foreach ((rp_json *)entries, name, unused) {
        (void)unused;
        count += rp_json_field(others, name) != NULL;
    }
    return count;
}

/* Returns 1 if `candidate` is the working directory that `record` has at `location`, or a copy of it. Returns 0 if only
 * the snapshot directory has been put there, and -1 on failure. */
static int is_working_directory(const rp_json *record, const char *location, const char *candidate, rp_why *why)
{
    const char *within = rp_json_text(record, "within_home");
    RP_AUTO char **old_names = rp_list_directory(location);
    if (!old_names && rp_check_presence(-1, location, why)) return -1;
    if (!old_names || !*old_names) return 1;
    RP_AUTO_JSON rp_json *old = list_entries(location, within, INT32_MAX, why);
    RP_AUTO_JSON rp_json *new = old ? list_entries(candidate, within, INT32_MAX, why) : NULL;
    if (!new) return -1;
    const rp_json *expected = rp_json_field(record, "home_entries") ? rp_json_field(record, "home_entries") : old;
    int expected_count = json_object_object_length(expected), new_count = count_common_entries(expected, new);
    if (2 * new_count > expected_count || new_count > count_common_entries(expected, old)) return 1;
    RP_AUTO char *current_directory = getcwd(NULL, 0);
    return (new_count || !expected_count) && current_directory && !strcmp(current_directory, candidate);
}

/* Where the working directory of `record` is now, if its snapshot directory is at `store`. To be freed; NULL on
 * failure.
 */
static char *find_location(const rp_json *record, const char *store, rp_why *why)
{
    const char *within = rp_json_text(record, "within_home");
    const char *location = rp_json_text(record, *rp_json_text(record, "home_location") ? "home_location" : "home");
    int length = (int)strlen(store) - (int)strlen(within);
    if (!*location || length <= 0 || strcmp(store + length, within) != 0 || !rp_json_field(record, "within_home"))
        return rp_strdup(location);
    RP_AUTO char *candidate = rp_format("%.*s", length, store);
    int is_moved = strcmp(candidate, location) != 0 ? is_working_directory(record, location, candidate, why) : 0;
    return is_moved < 0 ? NULL : rp_strdup(is_moved ? candidate : location);
}

/* The daemons reach the snapshot directories by their paths, and the mount would hide these. */
static int check_store_is_visible(const char *store, rp_why *why)
{
    if (!rp_path_is_under(store, home.path)) return 0;
    return rp_fail(why,
                   "the job is to go on in %s and to see that as %s, which would hide the snapshot directory %s; move "
                   "that out of %s",
                   home.location, home.path, store, home.path);
}

int rp_home_locate(rp_why *why)
{
    free(home.path);
    free(home.location);
    home.path = rp_job.manifest ? rp_strdup(rp_json_text(rp_job.manifest, "home")) : getcwd(NULL, 0);
    if (!home.path) home.path = rp_strdup("");
    home.location = rp_job.manifest ? find_location(rp_job.manifest, rp_job.origin, why) : rp_strdup(home.path);
    if (!home.location) return -1;
    if (!strcmp(home.location, home.path)) return 0;
    if (check_store_is_visible(rp_job.origin, why) || check_store_is_visible(rp_job.store, why)) return -1;
    int exists = rp_path_exists(home.path, why);
    home.needs_mount_point = !exists;
    return exists < 0 ? -1 : 0;
}

int rp_home_describe(rp_json *record, rp_why *why)
{
    if (!home.location || !*home.location || !home.location[1]) return 0;
    bool is_moved = strcmp(home.location, home.path) != 0, holds_store = rp_path_is_under(rp_job.store, home.location);
    if (is_moved || holds_store) rp_json_set(record, "home", home.path);
    if (is_moved) rp_json_set(record, "home_location", home.location);
    if (!holds_store) return 0;
    const char *within = rp_job.store + strlen(home.location);
    rp_json *entries = list_entries(home.location, within, ENTRY_LIMIT, why);
    if (!entries) return -1;
    rp_json_set(record, "within_home", within);
    rp_json_set(record, "home_entries", entries);
    return 0;
}

void rp_home_direct(rp_json *launch)
{
    if (!home.location || !strcmp(home.location, home.path)) return;
    rp_json_set(launch, "home", home.path);
    rp_json_set(launch, "home_now", home.location);
}

int rp_home_relocate_changes(const rp_json *run, rp_json *changes, rp_why *why)
{
    static const char *const keys[] = {"path", "alias_of"};
    const char *old_path = rp_json_text(run, "home");
    RP_AUTO char *location = find_location(run, rp_job.store, why);
    if (!location) return -1;
    RP_JSON_VALUES (change, changes) {
        for (size_t i = 0; i < RP_LENGTH(keys); i++) {
            const char *path = rp_json_text(change, keys[i]);
            if (!*old_path || !rp_path_is_under(path, old_path)) continue;
            RP_AUTO char *new_path = rp_format("%s%s", location, path + strlen(old_path));
            rp_json_set(change, keys[i], new_path);
        }
    }
    return 0;
}

void rp_home_close(void)
{
    if (home.needs_mount_point) rmdir(home.path);
}
