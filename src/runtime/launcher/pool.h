/* The hosts that the job may use, and which ranks each has. */
#ifndef RP_RUNTIME_LAUNCHER_POOL_H
#define RP_RUNTIME_LAUNCHER_POOL_H

#include "runtime/launcher/hostlist.h"

typedef struct rp_host {
    rp_listed_host listed;
    bool local;   /* the launcher's own */
    bool retired; /* lost, or emptied by a migration */
    bool suspect; /* its daemon was lost, and has not been started again since */

    /* Ranks whose PIDs clash cannot share a sandbox. An annex is a further sandbox on the same machine. */
    struct rp_host *annex, *main; /* the next annex, and the host that this one is an annex of */

    int *ranks, count; /* ascending */
    int ranks_before;  /* on earlier hosts of the pool */

    /* While it has a daemon. */
    int id; /* else 0 */
    int cores, threads;
    rp_json *relay, *card;
} rp_host;

/* Hosts, in order. All zeroes is an empty set. */
typedef struct {
    rp_host **hosts;
    int count;
} rp_host_set;

#define RP_EACH_HOST(name, set)                                                                                        \
    for (int name##_at = 0; name##_at < (set)->count; name##_at++)                                                     \
        for (rp_host * (name) = (set)->hosts[name##_at]; name; (name) = NULL)

#define RP_AUTO_HOST_SET __attribute__((cleanup(rp_host_set_free)))
static inline void rp_host_set_free(rp_host_set *set) { free(set->hosts); }
void rp_host_set_add(rp_host_set *set, rp_host *host);

extern struct rp_pool {
    rp_host_set all;
    rp_host_set *by_program; /* the hosts that each program of the command line may use */
    bool implicit;           /* nobody named any host */
} rp_pool;

/* From the options of rp_job, the allocation, the snapshot, or else just this host. */
int rp_pool_open(rp_why *why);

/* The hosts in a list as for --host. Those that are new join the pool if `add`, and otherwise are an error. */
int rp_pool_select(const char *text, bool add, rp_host_set *set, rp_why *why);

/* Whether that is one of the names of the launcher's own host. */
bool rp_host_is_local(const rp_listed_host *host);

/* Made on first use. */
rp_host *rp_host_annex(rp_host *host);

/* The hosts that have ranks, for a manifest. */
rp_json *rp_pool_describe(void);

#endif
