/* How much more memory this process's job may take. */
#ifndef RP_CR_ROOM_H
#define RP_CR_ROOM_H

#include "cr/freeze.h"

/* More bytes than any host has. A sum over a host's ranks does not overflow. */
#define RP_MEMORY_UNAFFORDABLE (INT64_C(1) << 48)

/* The least of what the host and each of our cgroups have left. Cached files count as free. */
int64_t rp_memory_room(void);

/* What twins of these processes could come to cost, if the program changed everything. Where exceeding a limit
 * kills the whole job, and not just a twin, this is RP_MEMORY_UNAFFORDABLE: the program may grow while the twins live,
 * so no margin would be safe. */
int64_t rp_memory_of_twins(const rp_frozen *frozen);

#endif
