/* A relay's right to keep its ranks running. It lasts while the parent's kernel acknowledges what the relay sends,
 * and runs out before the parent can have taken the relay for lost. So a host that is cut off stops its own ranks
 * before the job goes on without it, and a launcher that is merely stopped or busy harms nobody. */
#ifndef RP_RUNTIME_TREE_LEASE_H
#define RP_RUNTIME_TREE_LEASE_H

#include "runtime/channel.h"

/* Beats on the channel to a new parent. With `fenced`, the kernel kills this process when the lease runs out, even if
 * it is not running at the time. */
void rp_lease_start(rp_channel *parent, bool fenced, void (*expired)(void));

/* The whole job is about to be suspended by its batch system. The lease holds until it is next renewed. */
void rp_lease_suspend(void);

#endif
