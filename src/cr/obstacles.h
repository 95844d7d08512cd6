/* What a rank may hold that no snapshot can. Each check fails with the name of the thing. */
#ifndef RP_CR_OBSTACLES_H
#define RP_CR_OBSTACLES_H

#include "cr/holdings.h"

/* Devices, kernel objects such as an io_uring, and connections to servers. Those to the host's name services and log
 * are broken instead, because their libraries connect again by themselves. */
int rp_obstacles_clear(const rp_holdings *rank, const rp_frozen *frozen, rp_why *why);

/* Locks on files, for a rank that is to move: a copy that is restored while it lives would wait for them for ever. */
int rp_obstacles_to_moving(const rp_holdings *rank, rp_why *why);

/* Memory without a name that two ranks share: each would come back with its own. */
int rp_obstacles_between(const rp_holdings *ranks, int count, rp_why *why);

#endif
