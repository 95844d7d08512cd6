/* The processor's instructions. A program chooses among them as it starts, so it may need any that its host had. */
#ifndef RP_CR_PROCESSOR_H
#define RP_CR_PROCESSOR_H

#include "cr/freeze.h"

/* The names of those that this host has, each followed by a space. To be freed. */
char *rp_processor_features(void);

/* Fails with the names of those that it lacks. */
int rp_processor_check(const char *features, rp_why *why);

/* The name of registers that the stopped `thread` has in use and that CRIU would lose, or NULL. */
const char *rp_processor_find_unsaved_registers(pid_t thread);

/* What the processes' register state needs of a host, and CRIU does not record. Returns the "processor_state" for the
 * rank's record, or NULL. */
rp_json *rp_processor_save_state(const rp_frozen *frozen, rp_why *why);

/* Fails unless this host can give the rank with this `record` that state. */
int rp_processor_check_state(const rp_json *record, rp_why *why);

/* After the restore, while the rank's `threads` are frozen. */
int rp_processor_restore_state(const rp_json *record, const rp_frozen *threads, rp_why *why);

#endif
