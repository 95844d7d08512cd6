#include "runtime/launcher/allocation.h"

#include "runtime/launcher/job.h"
#include "util/memory.h"
#include "util/text.h"

#include <string.h>

enum { PATTERN_DEPTH = 8 };

static int grant(rp_hostlist *list, const char *name, long slots, rp_why *why)
{
    rp_listed_host *host = rp_hostlist_enter(list, name, why);
    if (host) host->slots = (int)RP_MIN(host->slots + slots, RP_HOST_RANK_LIMIT);
    return host ? 0 : -1;
}

static bool take_number(const char **text, long *value)
{
    size_t digits = strspn(*text, "0123456789");
    *value = strtol(*text, NULL, 10);
    *text += digits;
    return digits && digits < 10;
}

/* Adds `start` followed by each name that the pattern stands for, as rack[1-2]n[01-16,20] does. `work` bounds the time
 * spent on ranges that repeat each other. */
static int expand(rp_hostlist *list, const char *start, const char *pattern, int depth, long *work, rp_why *why)
{
    const char *at = strchr(pattern, '[');
    if (!at) {
        RP_AUTO char *name = rp_format("%s%s", start, pattern);
        return --*work < 0 ? rp_fail(why, "a job can have at most %d hosts", RP_HOST_LIMIT) : grant(list, name, 0, why);
    }
    const char *open = at, *close = strchr(at, ']');
    while (close && at < close && depth < PATTERN_DEPTH) {
        int width = (int)strspn(++at, "0123456789");
        long first, last;
        if (!take_number(&at, &first)) break;
        last = first;
        if ((*at == '-' && (at++, !take_number(&at, &last))) || last < first || (*at != ',' && at != close)) break;
        for (long number = first; number <= last; number++) {
            RP_AUTO char *longer = rp_format("%s%.*s%0*ld", start, (int)(open - pattern), pattern, width, number);
            if (expand(list, longer, close + 1, depth + 1, work, why)) return -1;
        }
        if (at == close) return 0;
    }
    return rp_fail(why, "\"%.300s\" is not a range such as [1-4,7]", open);
}

static int read_slurm_nodes(rp_hostlist *list, const char *text, rp_why *why)
{
    long work = RP_HOST_LIMIT;
    for (const char *end = text; *text; text = end += *end == ',') {
        for (bool inside = false; *end && (inside || *end != ','); end++)
            inside = *end == '[' || (inside && *end != ']');
        RP_AUTO char *pattern = rp_format("%.*s", (int)(end - text), text);
        if (expand(list, "", pattern, 0, &work, why)) return -1;
    }
    return 0;
}

/* One count for each node, as in 4(x2),1. */
static int read_slurm_counts(rp_hostlist *list, const char *text, rp_why *why)
{
    int node = 0;
    for (long count, times; take_number(&text, &count) && count; text += *text == ',') {
        times = 1;
        if (!strncmp(text, "(x", 2) && (text += 2, !take_number(&text, &times) || *text++ != ')'))
            return rp_fail(why, "it is not a list such as 4(x2),1");
        for (; times-- && node < list->count; node++) list->hosts[node].slots = (int)RP_MIN(count, RP_HOST_RANK_LIMIT);
    }
    /* A job that asked for fewer tasks than nodes has no count for the last ones. */
    for (; node < list->count; node++) list->hosts[node].slots = 1;
    return *text ? rp_fail(why, "it is not a list such as 4(x2),1") : 0;
}

static int read_pbs(rp_hostlist *list, const char *path, rp_why *why)
{
    RP_AUTO char *text = rp_text_load(path, why);
    for (char *rest = text, *name; text && (name = strtok_r(rest, " \t\n", &rest));)
        if (grant(list, name, 1, why)) return -1;
    return text ? 0 : -1;
}

/* Pairs of a name and a count. */
static int read_lsf(rp_hostlist *list, const char *value, rp_why *why)
{
    RP_AUTO char *text = rp_strdup(value);
    for (char *rest = text, *name; (name = strtok_r(rest, " ", &rest));) {
        const char *count = strtok_r(rest, " ", &rest);
        int64_t slots;
        if (!count || !rp_parse_integer(count, 1, INT32_MAX, &slots))
            return rp_fail(why, "%s has no number of slots", name);
        if (grant(list, name, slots, why)) return -1;
    }
    return 0;
}

static int read_variable(rp_hostlist *list, const char *name, int (*parse)(rp_hostlist *, const char *, rp_why *),
                         rp_why *why)
{
    const char *value = rp_variable(name);
    return value && parse(list, value, why) ? rp_fail(why, "in the environment variable %s, %s", name, why->text) : 0;
}

int rp_allocation_read(rp_hostlist *list, rp_why *why)
{
    const char *nodes = rp_variable("SLURM_JOB_NODELIST") ? "SLURM_JOB_NODELIST" : "SLURM_NODELIST";
    const char *counts = rp_variable("SLURM_TASKS_PER_NODE") ? "SLURM_TASKS_PER_NODE" : "SLURM_JOB_CPUS_PER_NODE";
    if (rp_variable(nodes))
        return read_variable(list, nodes, read_slurm_nodes, why) ? -1
                                                                 : read_variable(list, counts, read_slurm_counts, why);
    return rp_variable("PBS_NODEFILE") ? read_variable(list, "PBS_NODEFILE", read_pbs, why)
                                       : read_variable(list, "LSB_MCPU_HOSTS", read_lsf, why);
}
