/* Allocation of process and thread IDs in the sandbox. */
#ifndef RP_CR_PIDS_H
#define RP_CR_PIDS_H

#include "util/status.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* All zeroes is an empty list. The caller frees `ids`. */
typedef struct {
    pid_t *ids;
    size_t count;
} rp_pid_list;

/* This host's ranks within a job. */
typedef struct {
    uint32_t seed; /* from rp_pids_draw_seed */
    int job_size;
    int ranks_before; /* on hosts with a lower index */
    int rank_count;
} rp_pid_share;

uint32_t rp_pids_draw_seed(void);

/* Chooses the range from which new processes and threads get their IDs. Hosts with one seed get disjoint ranges, so
 * their ranks can later run on one host.
 *
 * Programs name files and seed generators by their PID. So the range is at a random position below the host's pid_max,
 * and avoids those of other jobs on this host. It is reserved, with the IDs in `in_use`, until the next call or the
 * caller's exit. */
int rp_pids_choose_range(const rp_pid_share *share, const rp_pid_list *in_use, rp_why *why);

/* Appends the IDs of all processes, threads, process groups and sessions in CRIU's images in `directory`. Fails if one
 * is too high for this host. */
int rp_pids_read_image(const char *directory, rp_pid_list *list, rp_why *why);

/* Returns the start of the longest run of IDs that are not in `list`, which it sorts. */
pid_t rp_pids_find_largest_gap(rp_pid_list *list);

#endif
