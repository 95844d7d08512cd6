/* A job whose snapshot directory lies in its working directory can be moved or copied with that as a whole, as HTCondor
 * does. It then goes on in the new directory, which the ranks see under the old path.
 *
 * A manifest, or the record of a run, has:
 *   home           the working directory as the ranks see it
 *   home_location  where it really is, if that differs
 *   within_home    the path from there to the snapshot directory, if that lies in it
 *   home_entries   some of the other names in it, by which a copy of it is told from a copy of the snapshots alone */
#ifndef RP_RUNTIME_LAUNCHER_HOME_H
#define RP_RUNTIME_LAUNCHER_HOME_H

#include "util/json.h"

/* Finds the job's working directory: that of rp_job.manifest for a restart, and else the current one. */
int rp_home_locate(rp_why *why);

/* Adds the fields above to `record`. */
int rp_home_describe(rp_json *record, rp_why *why);

/* Adds to the daemons' orders, if the working directory is not at its old path. */
void rp_home_direct(rp_json *launch);

/* If the snapshot directory has come with a copy of the working directory that `run` describes, makes `changes`, as
 * rp_undo_read gives them, refer to the files of that copy. */
int rp_home_relocate_changes(const rp_json *run, rp_json *changes, rp_why *why);

/* Removes the empty directory that may have been made at the old path. */
void rp_home_close(void);

#endif
