#include "cr/files/generations.h"

#include "util/clock.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/nfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOST_SCOPE "host-"

char *rp_generation_path(const char *store, int number) { return rp_format("%s/journal/%d", store, number); }
char *rp_generation_scope(const char *host) { return rp_format(HOST_SCOPE "%.200s", host); }

int *rp_generations_list(const char *store, rp_why *why)
{
    RP_AUTO char *journal = rp_format("%s/journal", store);
    return rp_list_numbered_entries(journal, why);
}

rp_json *rp_generations_hosts(const char *store, rp_why *why)
{
    RP_AUTO_JSON rp_json *hosts = json_object_new_object();
    RP_AUTO int *numbers = rp_generations_list(store, why);
    if (!numbers) return NULL;
    for (const int *number = numbers; *number >= 0; number++) {
        RP_AUTO char *generation = rp_generation_path(store, *number);
        RP_AUTO char **scopes = rp_list_optional_directory(generation, why);
        if (!scopes) return NULL;
        for (char **scope = scopes; *scope; scope++)
            if (!strncmp(*scope, HOST_SCOPE, strlen(HOST_SCOPE)))
                rp_json_set(hosts, *scope, *scope + strlen(HOST_SCOPE));
    }
    return json_object_get(hosts);
}

static char *intact_path(const char *store, int number)
{
    RP_AUTO char *generation = rp_generation_path(store, number);
    return rp_format("%s/" RP_JOURNAL_INTACT, generation);
}

int rp_generation_make(const char *store, int number, rp_why *why)
{
    RP_AUTO char *path = rp_generation_path(store, number), *journal = rp_format("%s/journal", store);
    RP_AUTO char *draft = rp_format("%s/draft", journal), *intact = rp_format("%s/" RP_JOURNAL_INTACT, draft);
    int exists = rp_path_exists(path, why);
    if (exists) return exists < 0 ? -1 : 0;
    if (strlen(path) >= sizeof((rp_journal_post *)NULL)->generation)
        return rp_fail(why, "%s is too long a path", store);
    if (rp_make_directory(draft, why)) return -1;
    RP_AUTO_FD int mark = open(intact, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (mark < 0 || rename(draft, path)) return rp_fail(why, "cannot create %s: %m", path);
    return rp_sync_path(path, why) || rp_sync_path(journal, why) ? -1 : 0;
}

int rp_generations_check(const char *store, int first, rp_why *why)
{
    RP_AUTO int *numbers = rp_generations_list(store, why);
    if (!numbers) return -1;
    const int *later = numbers;
    while (*later >= 0 && *later <= first) later++;
    for (int number = first; number >= 0; number = *later++) {
        RP_AUTO char *intact = intact_path(store, number);
        if (rp_revalidate_parents(intact)) return rp_fail(why, "cannot examine %s: %m", intact);
        int is_intact = rp_path_exists(intact, why);
        if (is_intact < 0) return -1;
        if (!is_intact)
            return rp_fail(why,
                           "not all that the job has since done to its files is on record, so they cannot be rolled "
                           "back; if you have put them right yourself, create the file %s",
                           intact);
    }
    return 0;
}

rp_journal_file rp_generation_file_kind(const char *name)
{
    if (strspn(name, "0123456789abcdef") != RP_JOURNAL_KEY) return RP_JOURNAL_DRAFT;
    name += RP_JOURNAL_KEY;
    if (!strcmp(name, RP_JOURNAL_COPY) || !strcmp(name, RP_JOURNAL_LINK)) return RP_JOURNAL_WHOLE;
    return *name ? RP_JOURNAL_PART : RP_JOURNAL_ENTRY;
}

/* These two return 1, 0 or -1. `name` starts with a key. */
static int has_file(const char *scope, const char *name, const char *suffix, rp_why *why)
{
    RP_AUTO char *path = rp_format("%s/%.*s%s", scope, RP_JOURNAL_KEY, name, suffix);
    return rp_path_exists(path, why);
}

/* Whether the `earlier` scope has a file `name`, or needs nothing more about that path. */
static int is_superseded(const char *earlier, const char *name, rp_why *why)
{
    RP_AUTO char *entry_path = rp_format("%s/%.*s", earlier, RP_JOURNAL_KEY, name);
    RP_AUTO rp_journal_entry *entry = RP_NEW(rp_journal_entry);
    if (rp_journal_load_entry(entry_path, entry)) {
        if (errno != ENOENT && errno != EBADMSG) return rp_fail_unreadable(why, entry_path);
    } else if (!entry->length) {
        return 1;
    }
    int found = has_file(earlier, name, name + RP_JOURNAL_KEY, why);
    if (!found) found = has_file(earlier, name, RP_JOURNAL_COPY, why);
    return found ? found : has_file(earlier, name, RP_JOURNAL_LINK, why);
}

/* In this order, the two together say the same after every move, so a crash does no harm. */
static int merge_scope(const char *earlier, const char *later, rp_why *why)
{
    RP_AUTO char **names = rp_list_optional_directory(later, why);
    if (!names || rp_make_directory(earlier, why)) return -1;
    if (rp_revalidate_attributes(AT_FDCWD, earlier)) return rp_fail(why, "cannot examine %s: %m", earlier);
    for (rp_journal_file kind = RP_JOURNAL_ENTRY; kind <= RP_JOURNAL_WHOLE; kind++) {
        for (char **name = names; *name; name++) {
            if (rp_generation_file_kind(*name) != kind) continue;
            RP_AUTO char *from = rp_format("%s/%s", later, *name), *to = rp_format("%s/%s", earlier, *name);
            int superseded = is_superseded(earlier, *name, why);
            if (superseded < 0) return -1;
            if (!superseded && rename(from, to)) return rp_fail(why, "cannot rename %s: %m", from);
        }
    }
    return rp_sync_path(earlier, why);
}

static int merge_generation(const char *store, int earlier, int later, rp_why *why)
{
    RP_AUTO char *target = rp_generation_path(store, earlier), *source = rp_generation_path(store, later);
    RP_AUTO char *target_mark = intact_path(store, earlier);
    RP_AUTO char **names = rp_list_optional_directory(source, why);
    if (!names) return -1;
    bool is_intact = false;
    for (char **name = names; *name; name++) is_intact |= !strcmp(*name, RP_JOURNAL_INTACT);
    if (!is_intact && unlink(target_mark) && errno != ENOENT) return rp_fail(why, "cannot remove %s: %m", target_mark);
    for (char **name = names; *name; name++) {
        RP_AUTO char *from = rp_format("%s/%s", source, *name), *to = rp_format("%s/%s", target, *name);
        if (strcmp(*name, RP_JOURNAL_INTACT) != 0 && merge_scope(to, from, why)) return -1;
    }
    return rp_sync_path(target, why);
}

void rp_generations_compact(const char *store, const int *needed, int current)
{
    rp_why why;
    RP_AUTO int *numbers = rp_generations_list(store, &why);
    RP_AUTO char *refuse = rp_format("%s/journal/refuse", store);
    int into = -1;
    for (const int *number = numbers; number && *number >= 0 && *number < current; number++) {
        while (*needed >= 0 && *needed <= *number) into = *needed++;
        if (into == *number) continue;
        RP_AUTO char *path = rp_generation_path(store, *number);
        rp_remove_tree(refuse);
        if ((into >= 0 && merge_generation(store, into, *number, &why)) || rename(path, refuse)) return;
        rp_remove_tree(refuse);
    }
}

void rp_generation_post(rp_journal_post *post, const char *generation, const char *host)
{
    struct stat info;
    RP_AUTO char *own = rp_generation_scope(host);
    *post = (rp_journal_post){rp_clock_ns(CLOCK_REALTIME), stat(generation, &info) ? 0 : info.st_dev,
                              .shared = RP_JOURNAL_SHARED};
    snprintf(post->own, sizeof post->own, "%s", own);
    snprintf(post->generation, sizeof post->generation, "%s", generation);
}
