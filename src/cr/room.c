#include "cr/room.h"

#include "util/file.h"
#include "util/memory.h"
#include "util/process.h"
#include "util/text.h"

#include <string.h>
#include <unistd.h>

enum { FILE_LIMIT = 1 << 20 };

/* The number after a key at the start of a line, or 0. */
static int64_t field(const char *text, const char *key)
{
    RP_AUTO char *line_start = rp_format("\n%s", key);
    const char *found = text ? strstr(text, line_start) : NULL;
    return found ? strtoll(found + strlen(line_start), NULL, 10) : 0;
}

static char *read_in(const char *directory, const char *name)
{
    RP_AUTO char *path = rp_format("%s/%s", directory, name);
    return rp_read_file(path, FILE_LIMIT, NULL);
}

static int64_t number_in(const char *directory, const char *name, int64_t otherwise)
{
    RP_AUTO char *text = read_in(directory, name);
    int64_t value;
    return text && rp_parse_integer(rp_trim(text), 0, INT64_MAX, &value) ? value : otherwise;
}

/* The files of cgroup v2 and of v1 have different names, and only one set is there. */
static int64_t room_in(const char *group)
{
    RP_AUTO char *details = read_in(group, "memory.stat");
    int64_t limit = RP_MIN(number_in(group, "memory.max", INT64_MAX), number_in(group, "memory.high", INT64_MAX));
    int64_t old_limit = number_in(group, "memory.limit_in_bytes", -1);
    if (old_limit >= 0)
        return old_limit - (number_in(group, "memory.usage_in_bytes", 0) - field(details, "total_inactive_file ") -
                            field(details, "total_active_file "));
    return limit - RP_MAX(number_in(group, "memory.current", 0) - field(details, "inactive_file ") -
                              field(details, "active_file "),
                          0);
}

/* What our cgroups and their ancestors impose together. */
typedef struct {
    int64_t room, hard_limit;
    bool kills_group; /* the OOM killer ends all processes at once */
} cgroup_limits;

static cgroup_limits read_cgroup_limits(void)
{
    RP_AUTO char *groups = rp_proc_read(getpid(), "cgroup");
    cgroup_limits limits = {.room = INT64_MAX, .hard_limit = INT64_MAX};
    for (char *rest = groups, *path; (path = strsep(&rest, "\n"));) {
        strsep(&path, ":");
        const char *controllers = strsep(&path, ":");
        if (!path || (*controllers && rp_word_index(controllers, "memory") < 0)) continue;
        for (char *end = strchr(path, '\0'); end; end = strrchr(path, '/')) {
            *end = '\0';
            RP_AUTO char *group = rp_format("/sys/fs/cgroup/%s%s", controllers, path);
            int64_t room = room_in(group);
            int64_t hard_limit = number_in(group, *controllers ? "memory.limit_in_bytes" : "memory.max", INT64_MAX);
            limits.room = RP_MIN(limits.room, room);
            limits.hard_limit = RP_MIN(limits.hard_limit, hard_limit);
            limits.kills_group |= number_in(group, "memory.oom.group", 0) != 0;
        }
    }
    return limits;
}

int64_t rp_memory_room(void)
{
    RP_AUTO char *host = read_in("/proc", "meminfo");
    int64_t host_room = field(host, "MemAvailable:") << 10, cgroup_room = read_cgroup_limits().room;
    return RP_MIN(host_room, cgroup_room);
}

/* The value of an environment variable, or `otherwise` if that is not a positive number. */
static int64_t get_count(const char *name, int64_t otherwise)
{
    const char *text = rp_variable(name);
    int64_t count;
    return text && rp_parse_integer(text, 1, INT32_MAX, &count) ? count : otherwise;
}

/* Whether a batch system may enforce a limit by adding up the resident sizes of the job's processes, which counts a
 * twin in full. One that has put its limit in a cgroup is taken not to. */
static bool has_polled_limit(int64_t cgroup_limit)
{
    const int64_t slurm_requests_mib[] = {get_count("SLURM_MEM_PER_NODE", 0),
                                          get_count("SLURM_MEM_PER_CPU", 0) * get_count("SLURM_CPUS_ON_NODE", 1),
                                          get_count("SLURM_MEM_PER_GPU", 0) * get_count("SLURM_GPUS_ON_NODE", 1)};
    /* AllowedRAMSpace may put Slurm's cgroup somewhat above the request. A far larger one is not the job's. */
    for (size_t i = 0; i < RP_LENGTH(slurm_requests_mib); i++)
        if (slurm_requests_mib[i] && cgroup_limit >> 20 > slurm_requests_mib[i] + slurm_requests_mib[i] / 4)
            return true;
    /* These two do not tell a job its limit. */
    return (rp_variable("PBS_JOBID") || rp_variable("LSB_JOBID")) && cgroup_limit >= RP_MEMORY_UNAFFORDABLE;
}

int64_t rp_memory_of_twins(const rp_frozen *frozen)
{
    cgroup_limits limits = read_cgroup_limits();
    if (limits.kills_group || has_polled_limit(limits.hard_limit)) return RP_MEMORY_UNAFFORDABLE;
    int64_t total = 0;
    for (size_t i = 0; i < frozen->process_count; i++) {
        RP_AUTO char *status = rp_proc_read(frozen->processes[i], "status");
        total += (field(status, "RssAnon:") + field(status, "VmSwap:") + field(status, "VmPTE:")) << 10;
    }
    return total;
}
