/* Keeps a rank's monotonic and boot-time clocks going across a restart, with a time namespace of its own. */
#ifndef RP_CR_CLOCKS_H
#define RP_CR_CLOCKS_H

#include "util/status.h"

#include <stdint.h>
#include <sys/types.h>

/* In nanoseconds. */
typedef struct {
    int64_t monotonic, boottime;
} rp_clocks;

rp_clocks rp_clocks_read(void);

/* Both change the clocks of the calling process, which must have one thread. */
int rp_clocks_share(pid_t owner, rp_why *why);
int rp_clocks_continue(rp_clocks from, rp_why *why);

#endif
