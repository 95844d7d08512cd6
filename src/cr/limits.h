/* Resource limits. A restarted rank gets those of the new job, except for any that the program had set itself. */
#ifndef RP_CR_LIMITS_H
#define RP_CR_LIMITS_H

#include "cr/freeze.h"

/* Notes the job's limits, and then raises our own on open files. */
void rp_limits_init(void);

/* Gives a process the job's limits. */
void rp_limits_reset(pid_t pid);

/* A list for the rank's record, with an entry for each process. */
rp_json *rp_limits_save(const rp_frozen *rank);
void rp_limits_restore(const rp_json *list);

#endif
