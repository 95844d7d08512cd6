#include "cr/limits.h"

#include "util/memory.h"

#include <sys/resource.h>

static struct rlimit given[RLIM_NLIMITS];

void rp_limits_init(void)
{
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) getrlimit(resource, &given[resource]);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){given[RLIMIT_NOFILE].rlim_max, given[RLIMIT_NOFILE].rlim_max});
}

void rp_limits_reset(pid_t pid)
{
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) prlimit(pid, resource, &given[resource], NULL);
}

rp_json *rp_limits_save(const rp_frozen *rank)
{
    rp_json *list = json_object_new_array();
    for (const pid_t *pid = rank->processes; pid < rank->processes + rank->process_count; pid++) {
        rp_json *process = json_object_new_object(), *own = json_object_new_array();
        rp_json_push(list, process);
        rp_json_set(process, "pid", *pid);
        rp_json_set(process, "own", own);
        for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
            struct rlimit now = given[resource];
            prlimit(*pid, resource, NULL, &now);
            if (now.rlim_cur == given[resource].rlim_cur && now.rlim_max == given[resource].rlim_max) continue;
            rp_json *limit = json_object_new_object();
            rp_json_push(own, limit);
            rp_json_set(limit, "resource", resource);
            rp_json_set(limit, "soft", (int64_t)now.rlim_cur);
            rp_json_set(limit, "hard",
                        (int64_t)(now.rlim_max < given[resource].rlim_max ? now.rlim_max : RLIM_INFINITY));
        }
    }
    return list;
}

void rp_limits_restore(const rp_json *list)
{
    RP_JSON_EACH (process, list) {
        pid_t pid = (pid_t)rp_json_int(process, "pid");
        rp_limits_reset(pid);
        RP_JSON_EACH (limit, rp_json_field(process, "own")) {
            int resource = (int)rp_json_int(limit, "resource") % RLIM_NLIMITS;
            rlim_t hard = RP_MIN((rlim_t)rp_json_int(limit, "hard"), given[resource].rlim_max);
            prlimit(pid, resource, &(struct rlimit){RP_MIN((rlim_t)rp_json_int(limit, "soft"), hard), hard}, NULL);
        }
    }
}
