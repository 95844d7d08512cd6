/* A snapshot directory: the numbered snapshots of one job. docs/snapshots.md has the format.
 * A snapshot is written under a draft name, and exists from the moment it is renamed. */
#ifndef RP_CR_STORE_H
#define RP_CR_STORE_H

#include "util/json.h"

#include <stdbool.h>
#include <stddef.h>

enum { RP_SNAPSHOT_FORMAT = 1 };

/* The directory in which a bare reference is a name. The caller frees it. */
char *rp_store_base(void);

/* The numbers of the committed snapshots in ascending order, ended by -1, or NULL on failure. The caller frees
 * them. */
int *rp_store_list(const char *store, rp_why *why);

/* Sets `*sequence` to the last snapshot of the line of history that ran last, or to -1 if there is none. */
int rp_store_find_newest(const char *store, int *sequence, rp_why *why);

/* The directory of a snapshot, or of its draft. The caller frees it. */
char *rp_store_path(const char *store, int sequence, bool draft);

/* Reads a snapshot's manifest, and refuses one that this user or this release cannot restart. */
rp_json *rp_store_manifest(const char *store, int sequence, rp_why *why);

/* Clears away what a dead owner left half done. This call and all that change the directory are for the directory's
 * owner; see claim.h.
 */
void rp_store_tidy(const char *store);

/* Makes an empty draft and returns its number. */
int rp_store_begin(const char *store, rp_why *why);

/* Adds the format, number, time and user to the manifest. */
int rp_store_commit(const char *store, int sequence, rp_json *manifest, rp_why *why);

void rp_store_abandon(const char *store, int sequence);

/* Records that the job goes on from this snapshot, which abandons any later ones. */
int rp_store_set_newest(const char *store, int sequence, rp_why *why);

/* Records, if the directory can be written, whether a snapshot was found corrupt when it was last read. */
void rp_store_mark_corrupt(const char *store, int sequence, bool is_corrupt);

/* Returns 1 if a snapshot has that mark, 0 if it has not, or -1. */
int rp_store_is_marked_corrupt(const char *store, int sequence, rp_why *why);

/* Drops all that are older than the last `keep` snapshots without that mark. Unless `any`, it counts and drops only
 * those that are "automatic". One that cannot be read is neither counted nor dropped. */
void rp_store_prune(const char *store, int keep, bool any);

/* A manifest's "report", in words. The caller frees it. */
char *rp_report_text(const rp_json *report);

/* The directory in which the hosts of a restart leave lists of paths for each other. The caller frees it. */
char *rp_store_get_exchange_path(const char *store);

/* A path that is not yet taken, for what a rollback cuts off. The caller frees it. */
char *rp_store_keep_path(const char *store);

#endif
