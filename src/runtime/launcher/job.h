/* The job that this launcher runs, as the user or a snapshot describes it. */
#ifndef RP_RUNTIME_LAUNCHER_JOB_H
#define RP_RUNTIME_LAUNCHER_JOB_H

#include "util/json.h"

#include <stdbool.h>

enum { RP_RANK_LIMIT = 1 << 24, RP_HOST_RANK_LIMIT = 16384, RP_STOPPED_AT_SNAPSHOT = 85 };

/* The choices that a snapshot passes on to its restart are in `options`:
 *   spread, width, hwthreads   the hardware that ranks are dealt to, how many cores each gets (or 0), and whether
 *                              hardware threads count as cores
 *   device                     for the spread "dist"
 *   by_node, per_node          how ranks are dealt to hosts
 *   tag_output
 *   interval_ms, keep          of checkpoints; 0 if not given. An interval of -1 is "auto"
 *   signal                     of --checkpoint-signal
 *   recover */
extern struct rp_job {
    rp_json *
        programs; /* each with argv, environment, directory, count (0: one for each slot) and end (its last rank + 1) */
    int size;
    rp_json *options;
    bool report_bindings, display_map;
    double timeout;
    rp_json *wishes; /* for each program, the "host" and "hostfile" options; just one for a restart */
    bool stopped;    /* by a signal or --stop, until SIGCONT */

    bool checkpointable;
    char *store;     /* the absolute path of the snapshot directory, once it is known */
    char *reference; /* what ompi-checkpoint prints for it */
    bool resume, requeue;
    double deadline; /* seconds, or 0 */

    /* For a restart. */
    char *origin; /* the snapshot directory that it comes from */
    int sequence; /* -1: the newest */
    bool sequence_is_named;
    bool info, verify, json; /* to do in place of the restart */
    rp_json *manifest;
} rp_job;

#endif
