/* Decides whether the job starts again after its daemons have been ended, and from what. */
#ifndef RP_RUNTIME_LAUNCHER_RECOVERY_H
#define RP_RUNTIME_LAUNCHER_RECOVERY_H

#include "runtime/launcher/pool.h"

/* Something has gone wrong that is not the program's doing. Returns true if the job is to start again, and has then
 * told the user. `running` is false while the ranks have not been launched or restored. */
bool rp_recovery_wanted(const char *why, bool host_is_out, bool running);

/* Readies rp_job and the standard input for going back to the newest snapshot, or to the start if there is none. */
int rp_recovery_rewind(rp_why *why);

#endif
