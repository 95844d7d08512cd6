#include "runtime/launcher/placement.h"

#include "runtime/launcher/job.h"
#include "util/memory.h"
#include "util/params.h"

#include <stdio.h>
#include <string.h>

static rp_host **owners; /* by rank */
static unsigned char *apart;
static int apart_count;

static bool by_node(void) { return rp_json_int(rp_job.options, "by_node"); }

int rp_host_slots(const rp_host *host)
{
    int units = rp_json_int(rp_job.options, "hwthreads") ? host->threads : host->cores;
    int width = (int)RP_MAX(rp_json_int(rp_job.options, "width"), 1), slots = host->listed.slots;
    if (rp_json_int(rp_job.options, "per_node")) slots = (int)rp_json_int(rp_job.options, "per_node");
    if (!slots && units) slots = RP_MAX(units / width, 1);
    return host->listed.max_slots ? RP_MIN(slots, host->listed.max_slots) : slots;
}

void rp_placement_shortlist(const rp_host_set *candidates, int count, rp_host_set *needed)
{
    int64_t room = 0;
    RP_EACH_HOST (host, candidates) {
        if (host->retired || host->main || room >= count) continue;
        int vacant = RP_MAX(rp_host_slots(host), 1) - host->count;
        room += by_node() ? vacant > 0 : RP_MAX(vacant, 0);
        rp_host_set_add(needed, host);
    }
}

/* After a restart or a recovery, ranks go wherever there is room. */
static bool is_fresh(void) { return !rp_job.size; }

void rp_placement_foresee(rp_host_set *needed)
{
    if (!is_fresh()) return rp_placement_shortlist(&rp_pool.all, rp_job.size, needed);
    int64_t total = 0;
    RP_JSON_EACH (program, rp_job.programs)
        total += rp_json_int(program, "count") ? rp_json_int(program, "count") : RP_RANK_LIMIT;
    RP_JSON_EACH (program, rp_job.programs)
        rp_placement_shortlist(&rp_pool.by_program[program_at], (int)RP_MIN(total, RP_RANK_LIMIT), needed);
}

static bool is_usable(const rp_host *host) { return host->id && !host->retired && !host->main; }
static int vacancies(const rp_host *host) { return is_usable(host) ? RP_MAX(rp_host_slots(host) - host->count, 0) : 0; }

static int room_on(const rp_host *host)
{
    int limit = host->listed.max_slots ? RP_MIN(host->listed.max_slots, RP_HOST_RANK_LIMIT) : RP_HOST_RANK_LIMIT;
    return is_usable(host) ? limit - host->count : 0;
}

/* Adds to the shares, in passes that give each host up to `portion` of its slots (0: one rank). Returns what is left.
 */
static int share_out(const rp_host_set *set, int *shares, int left, double portion, int (*limit)(const rp_host *))
{
    for (int before = 0; left && left != before; portion = 0) {
        before = portion ? 0 : left;
        RP_EACH_HOST (host, set) {
            int given = portion ? (int)(portion * rp_host_slots(host)) : 1;
            given = RP_MIN(RP_MIN(given, left), RP_MIN(limit(host), room_on(host)) - shares[host_at]);
            shares[host_at] += RP_MAX(given, 0);
            left -= RP_MAX(given, 0);
        }
    }
    return left;
}

/* `ranks` is NULL for those from `first` on. */
static int deal(const int *ranks, int first, int count, const rp_host_set *set, bool may_crowd, rp_why *why)
{
    RP_AUTO int *shares = rp_zalloc(set->count, sizeof *shares);
    int left = share_out(set, shares, count, by_node() ? 0 : 1, vacancies);
    if (left && !may_crowd)
        return rp_fail(why,
                       "%d ranks were asked for, but the hosts have only %d free slots; give them more slots, "
                       "as in --host a:4, or add --oversubscribe",
                       count, count - left);
    double slots = 0;
    RP_EACH_HOST (host, set) slots += is_usable(host) ? rp_host_slots(host) : 0;
    if (left && (left = share_out(set, shares, left, slots ? left / slots : 0, room_on)))
        return rp_fail(why, "%d of %d ranks find no host: one can run at most its max_slots, or %d", left, count,
                       RP_HOST_RANK_LIMIT);
    for (int next = 0; next < count;) {
        RP_EACH_HOST (host, set)
            for (int run = by_node() ? 1 : count; run-- && shares[host_at]; shares[host_at]--, host->count++, next++)
                owners[ranks ? ranks[next] : first + next] = host;
    }
    return 0;
}

static void list_ranks(void)
{
    RP_EACH_HOST (host, &rp_pool.all) free(host->ranks), host->ranks = NULL, host->count = 0;
    for (int rank = 0; rank < rp_job.size; rank++) RP_APPEND(owners[rank]->ranks, owners[rank]->count, rank);
    int before = 0;
    RP_EACH_HOST (host, &rp_pool.all) host->ranks_before = before, before += host->count;
}

static int place_programs(rp_why *why)
{
    int size = 0;
    RP_JSON_EACH (program, rp_job.programs) {
        int64_t count = rp_json_int(program, "count");
        RP_EACH_HOST (host, &rp_pool.by_program[program_at])
            count += rp_json_int(program, "count") ? 0 : vacancies(host);
        if (!count) return rp_fail(why, "no slot is left for program %zu; give it -n", program_at + 1);
        if (size + count > RP_RANK_LIMIT) return rp_fail(why, "a job can have at most %d ranks", RP_RANK_LIMIT);
        owners = rp_resize(owners, (size + count) * sizeof(rp_host *));
        if (deal(NULL, size, (int)count, &rp_pool.by_program[program_at],
                 rp_pool.implicit || rp_params.rmaps_base_oversubscribe, why))
            return -1;
        rp_json_set(program, "end", size += (int)count);
    }
    rp_job.size = size;
    return 0;
}

int rp_placement_make(rp_why *why)
{
    owners = rp_resize(owners, (rp_job.size + 1) * sizeof(rp_host *));
    if (is_fresh() ? place_programs(why) : deal(NULL, 0, rp_job.size, &rp_pool.all, true, why)) return -1;
    for (int rank = 0; rank < RP_MIN(apart_count, rp_job.size); rank++)
        for (int i = 0; i < apart[rank]; i++) owners[rank] = rp_host_annex(owners[rank]);
    list_ranks();
    return 0;
}

int rp_placement_move(const int *ranks, int count, const rp_host_set *candidates, rp_why *why)
{
    for (int i = 0; i < count; i++) owners[ranks[i]]->count--;
    int result = deal(ranks, 0, count, candidates, true, why);
    list_ranks();
    return result;
}

int rp_placement_grow(int64_t size, rp_why *why)
{
    if (size > RP_RANK_LIMIT) return rp_fail(why, "a job can have at most %d ranks", RP_RANK_LIMIT);
    owners = rp_resize(owners, size * sizeof(rp_host *));
    if (deal(NULL, rp_job.size, (int)size - rp_job.size, &rp_pool.all, true, why)) return -1;
    rp_job.size = (int)size;
    list_ranks();
    return 0;
}

rp_host **rp_placement_save(void) { return rp_memdup(owners, rp_job.size * sizeof(rp_host *)); }

void rp_placement_restore(rp_host *const *saved)
{
    memcpy(owners, saved, rp_job.size * sizeof(rp_host *));
    list_ranks();
}

rp_host *rp_placement_host_of(int rank) { return owners[rank]; }

bool rp_placement_set_apart(int rank)
{
    while (apart_count <= rank) RP_APPEND(apart, apart_count, 0);
    return ++apart[rank];
}

char *rp_ranks_text(const int *ranks, int count)
{
    char *text = rp_zalloc(count + 1, 12), *end = text;
    for (int first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && ranks[last + 1] == ranks[last] + 1) last++;
        end += sprintf(end, last > first ? "%s%d-%d" : "%s%d", first ? "," : "", ranks[first], ranks[last]);
    }
    return text;
}
