#include "runtime/launcher/migration.h"

#include "runtime/launcher/job.h"
#include "runtime/launcher/placement.h"
#include "util/memory.h"
#include "util/text.h"

#include <string.h>

static struct {
    rp_host_set off, onto;
    int *ranks, count;
    rp_host **before, **after; /* the host of each rank */
    rp_hosts_done *done;
    rp_why why;
} migration;

static bool has(const rp_host_set *set, const rp_host *wanted)
{
    RP_EACH_HOST (host, set)
        if (host == wanted || host == wanted->main) return true;
    return false;
}

/* As in 0,4-7. */
static int mark_ranks(const char *text, bool *chosen, rp_why *why)
{
    RP_AUTO char *copy = rp_strdup(text);
    for (char *rest = copy, *last; (last = strtok_r(rest, ", ", &rest));) {
        const char *first = strsep(&last, "-");
        int64_t from, to;
        if (!rp_parse_integer(first, 0, rp_job.size - 1, &from) ||
            !rp_parse_integer(last ? last : first, from, rp_job.size - 1, &to))
            return rp_fail(why, "--ranks %.200s: the job's ranks run from 0 to %d", text, rp_job.size - 1);
        memset(chosen + from, true, to - from + 1);
    }
    return 0;
}

static int choose_ranks(const rp_json *request, rp_why *why)
{
    const char *off = rp_json_text(request, "off");
    RP_AUTO bool *chosen = rp_zalloc(rp_job.size, sizeof *chosen);
    if ((*off && rp_pool_select(off, false, &migration.off, why)) ||
        mark_ranks(rp_json_text(request, "ranks"), chosen, why))
        return -1;
    RP_EACH_HOST (host, &migration.off)
        for (const rp_host *part = host; part; part = part->annex)
            for (int i = 0; i < part->count; i++) chosen[part->ranks[i]] = true;
    for (int rank = 0; rank < rp_job.size; rank++)
        if (chosen[rank]) RP_APPEND(migration.ranks, migration.count, rank);
    return migration.count ? 0 : rp_fail(why, "no rank runs on %.200s", off);
}

static bool is_source(const rp_host *host)
{
    for (int i = 0; i < host->count; i++)
        if (bsearch(&host->ranks[i], migration.ranks, migration.count, sizeof(int), rp_compare_ints)) return true;
    return false;
}

/* Without --onto, hosts that are in use come before spare ones. */
static int choose_hosts(const rp_json *request, rp_why *why)
{
    const char *onto = rp_json_text(request, "onto");
    RP_AUTO_HOST_SET rp_host_set candidates = {0};
    if (*onto && rp_pool_select(onto, true, &candidates, why)) return -1;
    RP_EACH_HOST (host, &candidates) {
        if (has(&migration.off, host)) return rp_fail(why, "%s is named by both --off and --onto", host->listed.name);
        host->retired = false;
    }
    for (int spare = 0; spare < 2 && !*onto; spare++)
        RP_EACH_HOST (host, &rp_pool.all)
            if ((host->count == 0) == spare && !is_source(host) && !has(&migration.off, host))
                rp_host_set_add(&candidates, host);
    rp_placement_shortlist(&candidates, migration.count, &migration.onto);
    return migration.onto.count ? 0 : rp_fail(why, "the job has no other host; name one with --onto");
}

static void on_abandoned(const char *unused)
{
    (void)unused;
    migration.done(migration.why.text);
}

static void on_extended(const char *failure)
{
    if (failure) return migration.done(failure);
    if (rp_placement_move(migration.ranks, migration.count, &migration.onto, &migration.why))
        return rp_hosts_regroup(on_abandoned);
    migration.after = rp_placement_save();
    rp_placement_restore(migration.before);
    migration.done(NULL);
}

void rp_migration_prepare(const rp_json *request, rp_hosts_done *done)
{
    free(migration.off.hosts), free(migration.onto.hosts), free(migration.ranks), free(migration.before),
        free(migration.after);
    migration = (__typeof__(migration)){.before = rp_placement_save(), .done = done};
    if (choose_ranks(request, &migration.why) || choose_hosts(request, &migration.why)) return done(migration.why.text);
    rp_hosts_extend(&migration.onto, on_extended);
}

void rp_migration_assign(void)
{
    rp_placement_restore(migration.after);
    rp_hosts_assign_all();
}

void rp_migration_take_back(void)
{
    rp_placement_restore(migration.before);
    rp_hosts_assign_all();
}

rp_json *rp_migration_finish(void)
{
    rp_json *moves = json_object_new_array();
    RP_EACH_HOST (host, &migration.off) host->retired = true;
    RP_EACH_HOST (host, &migration.onto) {
        RP_AUTO int *arrived = NULL;
        int count = 0;
        for (int i = 0; i < host->count; i++)
            if (migration.before[host->ranks[i]] != host) RP_APPEND(arrived, count, host->ranks[i]);
        RP_AUTO char *ranks = rp_ranks_text(arrived, count);
        if (!count) continue;
        rp_json *move = json_object_new_object();
        rp_json_set(move, "host", host->listed.name);
        rp_json_set(move, "ranks", ranks);
        rp_json_push(moves, move);
    }
    return moves;
}
