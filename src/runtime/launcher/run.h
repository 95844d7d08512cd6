/* Which command a snapshot directory belongs to, and whether that has finished. It must have been claimed. */
#ifndef RP_RUNTIME_LAUNCHER_RUN_H
#define RP_RUNTIME_LAUNCHER_RUN_H

#include "util/json.h"

enum { RP_RUN_UNFINISHED = -1 };

/* The record, with "programs" and perhaps "status". It is empty if there is none, and NULL on failure. */
rp_json *rp_run_load(rp_why *why);

/* `status` is that of the finished job. */
int rp_run_store(int status, rp_why *why);

int rp_run_remove(rp_why *why);

/* Fails unless the programs that were asked for are the recorded ones, with the same numbers of ranks if any were
 * given. */
int rp_run_match(const rp_json *asked, const rp_json *recorded, rp_why *why);

#endif
