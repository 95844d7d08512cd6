/* The program and its libraries, which snapshots carry along so that rebuilding or upgrading them strands nothing.
 *
 * Each is stored once in the snapshot directory. A restart uses the file at the old path if that has not changed, and
 * otherwise a stand-in within the sandbox. One that is replaced while the job runs gets its stand-in at the next cut,
 * from the memory of the process. */
#ifndef RP_CR_CARRIED_H
#define RP_CR_CARRIED_H

#include "cr/holdings.h"

/* Before the dump. Returns a record by path, for the rank's. It also readies CRIU for those mappings of deleted files
 * that shared_memory.h does not cover.
 */
rp_json *rp_carried_save(const rp_holdings *rank, rp_why *why);

/* Stores those that the snapshot directory lacks. */
int rp_carried_flush(const rp_json *carried, const char *snapshot, rp_why *why);

int rp_carried_verify(const rp_json *carried, const char *snapshot, rp_why *why);

/* Before the restore: makes the stand-ins that are needed. */
int rp_carried_bring(const rp_json *carried, const char *snapshot, int rank, rp_why *why);

#endif
