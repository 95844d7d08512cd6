/* The side of the journal that reads: what has happened to files since a snapshot, and undoing it. */
#ifndef RP_CR_FILES_UNDO_H
#define RP_CR_FILES_UNDO_H

#include "cr/files/rollback.h"
#include "util/json.h"

/* The generations of a snapshot directory from one on. */
typedef struct {
    const char *store;
    int first;
} rp_history;

/* Adds one scope of some histories, which follow each other, to `changes`, a record by path in which earlier calls win.
 * A change that is `optional` is passed over if the file is not there to be rolled back, as on another host's own disk.
 * Unless `only` is NULL, no other path's entries are opened. */
int rp_undo_read(rp_json *changes, const rp_history *histories, int count, const char *scope, const char *only,
                 bool optional, rp_why *why);

/* Whether bytes that the file had have been replaced or removed. `change` may be NULL. */
bool rp_undo_has_bytes(const rp_json *change);

/* A new array of the directories that the changed paths are in, each once. */
rp_json *rp_undo_list_directories(const rp_json *changes);

/* Fails, having changed nothing, unless rp_undo can work. */
int rp_undo_check(const rp_json *changes, rp_why *why);

int rp_undo(const rp_rollback *rollback, const rp_json *changes, rp_why *why);

#endif
