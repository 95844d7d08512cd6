/* The daemons that run the job: starting them, giving them their ranks, and ending them. */
#ifndef RP_RUNTIME_LAUNCHER_HOSTS_H
#define RP_RUNTIME_LAUNCHER_HOSTS_H

#include "runtime/channel.h"
#include "runtime/launcher/pool.h"

typedef struct {
    const rp_route *routes; /* for what the daemons send */
    void (*launched)(void); /* the ranks have been placed, and every daemon has its orders */

    /* The job cannot go on as it is. `host` is NULL if none is to blame. A host that is `out` should not be tried
     * again. This may be called while the daemons are ending, too. */
    void (*lost)(rp_host *host, bool out, const char *why);

    /* No daemon is left. Ranks on hosts that were cut off may run for `wait` more seconds. */
    void (*gone)(double wait);
} rp_hosts_ops;

/* Starts daemons, places the ranks of rp_job and launches them, or readies the daemons for a restart. It may be called
 * again after `gone`. */
void rp_hosts_start(const rp_hosts_ops *ops);

/* Gets NULL for success. */
typedef void rp_hosts_done(const char *failure);

/* While the job runs: readies daemons on more hosts to receive ranks. A failure there does not harm the job. */
void rp_hosts_extend(const rp_host_set *more, rp_hosts_done *done);

/* Ends the daemons of hosts that have no ranks. Unless it only takes back rp_hosts_extend, the job must be frozen. */
void rp_hosts_regroup(rp_hosts_done *done);

/* Tells each host the ranks that it is to have. */
void rp_hosts_assign_all(void);

/* Both take over the reference to the record. */
void rp_hosts_broadcast(rp_json *record);
void rp_hosts_send(int rank, rp_json *record, const void *bytes, size_t size); /* to that rank's host */

/* Ends all ranks, which get `grace` seconds after a SIGTERM, and then the daemons. */
void rp_hosts_end(int grace);

#endif
