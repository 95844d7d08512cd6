/* A twin is a copy-on-write clone of a frozen process. It never runs, and only holds the memory as it was. It is a
 * child of the sandbox's first process, in a session of its own and with no descriptors, so the program cannot notice
 * it. */
#ifndef RP_CR_TWIN_H
#define RP_CR_TWIN_H

#include "util/status.h"

#include <stdint.h>
#include <sys/types.h>

/* Returns the twin's PID, or -1. The process stays frozen. */
pid_t rp_twin_make(pid_t process, rp_why *why);

/* Gives up part of the twin's memory, so that the program need no longer copy it. */
void rp_twin_release(pid_t twin, uint64_t address, uint64_t size);

#endif
