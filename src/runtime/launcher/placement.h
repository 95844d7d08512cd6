/* Which rank runs on which host of the pool. */
#ifndef RP_RUNTIME_LAUNCHER_PLACEMENT_H
#define RP_RUNTIME_LAUNCHER_PLACEMENT_H

#include "runtime/launcher/pool.h"

/* How many ranks a host takes without oversubscription, or 0 while that depends on cores that are not known yet. */
int rp_host_slots(const rp_host *host);

/* Adds to `needed` the hosts that may get some of `count` ranks. */
void rp_placement_shortlist(const rp_host_set *candidates, int count, rp_host_set *needed);

/* The same for the whole job. A host may be added more than once. */
void rp_placement_foresee(rp_host_set *needed);

/* Places the whole job on the hosts that have daemons, and sets its size if that was open. */
int rp_placement_make(rp_why *why);

/* Deals these ranks out to the hosts among the candidates that have daemons, beyond their slots if need be. */
int rp_placement_move(const int *ranks, int count, const rp_host_set *candidates, rp_why *why);

/* Makes the job this large, on the hosts that have daemons, beyond their slots if need be. */
int rp_placement_grow(int64_t size, rp_why *why);

/* The host of every rank, to be freed, and putting them back there. */
rp_host **rp_placement_save(void);
void rp_placement_restore(rp_host *const *saved);

rp_host *rp_placement_host_of(int rank);

/* From the next rp_placement_make on, this rank goes one annex further along. Fails when that is hopeless. */
bool rp_placement_set_apart(int rank);

/* "0-3,8", to be freed. */
char *rp_ranks_text(const int *ranks, int count);

#endif
