/* The launcher's part in the journal of the job's files: it begins the generations, and keeps the record of its own
 * standard output. The snapshot directory must have been claimed. */
#ifndef RP_RUNTIME_LAUNCHER_HISTORY_H
#define RP_RUNTIME_LAUNCHER_HISTORY_H

#include "util/json.h"

/* Throws away what another run has left. */
int rp_history_erase(rp_why *why);

/* Goes on in the last generation, or begins the first. Without this, the first begins at the first cut. */
int rp_history_continue(rp_why *why);

/* The path of the current generation, or an empty text. */
const char *rp_history_generation(void);

/* Readies the next one, and begins it once all ranks are frozen. That returns its number. */
int rp_history_prepare(rp_why *why);
int rp_history_advance(void);

/* Drops what no snapshot needs any more. */
void rp_history_compact(void);

/* The job is about to write to standard output. */
void rp_history_note_output(void);

/* Makes what has been written there durable, if it is a file. */
int rp_history_sync_output(rp_why *why);

/* If that is the file that the job wrote to after the snapshot being restarted, cuts it back. */
int rp_history_undo_output(const char *keep, rp_why *why);

/* For a job that starts over without a snapshot: takes back all that is within this host's reach. `run` is the record
 * of the earlier attempt, or NULL if that was this launcher's. */
int rp_history_undo_all(const rp_json *run, rp_why *why);

/* A new array of the files that the launcher's standard output and error go to. */
rp_json *rp_history_list_output_paths(void);

/* Removes the lists that the hosts of an earlier rollback have left for each other. */
int rp_history_clear_exchange(rp_why *why);

/* Tells the user if a rollback has kept anything there. */
void rp_history_report(const char *keep);

#endif
