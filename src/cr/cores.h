/* CRIU's images of threads hold some things that belong to the batch job, and must not come back in another. */
#ifndef RP_CR_CORES_H
#define RP_CR_CORES_H

#include "util/status.h"

#include <stdint.h>

/* Takes resource limits, supplementary groups and these pending signals out of all such images in a directory. */
int rp_cores_strip(const char *directory, uint64_t signals, rp_why *why);

#endif
