/* System V shared memory and semaphores. The sandbox has its own, and ranks may share them, so CRIU is not shown any.
 * An object belongs to the ranks that have it attached, or else to all of its host. Those must restart together. */
#ifndef RP_CR_SYSV_H
#define RP_CR_SYSV_H

#include "cr/holdings.h"

/* Finds out whether objects can be created with given IDs. It runs once, before the sandbox has any objects. */
void rp_sysv_probe_ids(void);

/* Returns the result of that. */
bool rp_sysv_can_choose_ids(void);

/* Before the dump. Returns the list for the rank's record. A message queue is refused, and so is an object whose ID a
 * restart on this host could not choose. */
rp_json *rp_sysv_save(const rp_neighbourhood *rank, const char *snapshot, rp_why *why);

int rp_sysv_verify(const rp_json *list, const char *snapshot, rp_why *why);

/* Whether all are as util/movable.h describes. */
bool rp_sysv_can_move(const rp_json *list);

/* Enters the IDs and keys that the objects need in `claims`. Returns false if others have any of them already. */
bool rp_sysv_claim(const rp_json *list, rp_json *claims);

/* Before the restore. `ranks` are those of this host. The first of an object's ranks makes it. */
int rp_sysv_create(const rp_json *list, const char *snapshot, int rank, const rp_json *ranks, rp_why *why);

/* After it, while the rank is frozen. Movable segments are made only now. */
int rp_sysv_attach(const rp_json *list, const char *snapshot, rp_why *why);

/* When all ranks have attached: marks those segments again that were to go with their last user. */
void rp_sysv_settle(const rp_json *list);

#endif
