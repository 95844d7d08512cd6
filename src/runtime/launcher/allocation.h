/* The hosts that a batch system has given this job. */
#ifndef RP_RUNTIME_LAUNCHER_ALLOCATION_H
#define RP_RUNTIME_LAUNCHER_ALLOCATION_H

#include "runtime/launcher/hostlist.h"

/* Reads the variables of Slurm, PBS or LSF. The list stays empty outside a batch job. */
int rp_allocation_read(rp_hostlist *list, rp_why *why);

#endif
