/* The files and directories that a rank holds at the cut, and how a restart makes sure of them.
 *
 * The journal takes back what the job does to them later. This is for what it cannot: changes through a mapping or by a
 * program that it does not see, and files that are no longer there. So a file is saved whole if it is small, mapped, or
 * on a disk that the next host may lack. Of other files that are written, the end is saved, to know them again. One
 * that is only read must keep its size. */
#ifndef RP_CR_FILES_HELD_H
#define RP_CR_FILES_HELD_H

#include "cr/files/undo.h"
#include "cr/holdings.h"

typedef struct {
    const char *snapshot, *store, *host;
    const char *base;         /* an earlier snapshot to share pieces with, or empty */
    const rp_json *base_list; /* the rank's there, or NULL */
    int base_generation;
} rp_held_target;

/* In held_save.c. Returns the list for the rank's record. The paths in `carried` are left out. */
rp_json *rp_held_save(const rp_neighbourhood *rank, const rp_json *carried, const rp_held_target *target, rp_why *why);

/* Makes the files and their copies durable. */
int rp_held_flush(const rp_json *list, const char *snapshot, rp_why *why);

/* In held.c. A piece is named after its checksum. */
char *rp_held_piece_path(const char *snapshot, const char *name);

/* An empty file that tells all ranks that one of them has saved a file, whole or its end. */
char *rp_held_marker_path(const char *snapshot, const char *path, bool whole);

/* Returns 1 if that file exists, 0 if it does not, or -1. */
int rp_held_is_marked(const char *snapshot, const char *path, bool whole, rp_why *why);

/* Fails unless the copies are as they were saved. */
int rp_held_verify(const rp_json *list, const char *snapshot, rp_why *why);

typedef struct {
    const char *snapshot;
    const rp_json *ranks; /* those of this host */
    bool moving;          /* the job goes on, so its files must be as they are */
    bool copied;          /* the job's directory has been, so times of files mean nothing */

    /* Returns 1 if the journal has a change to `path`, 0 if it has none, or -1. */
    int (*has_change)(const char *path, rp_why *why);
} rp_held_origin;

/* Fails, having changed nothing, unless the calls below can work. */
int rp_held_check(const rp_json *list, const rp_held_origin *origin, rp_why *why);

/* Calls rp_request_fence for each file that the rank may change without the journal's knowledge. */
int rp_held_request_fences(const rp_json *list, const char *exchange, rp_why *why);

/* Makes the directories that this host lacks. One process of the host does it for all. */
int rp_held_provide(const rp_json *list, rp_why *why);

/* Ranks often share files, so each is rolled back by whichever comes first. Without a place to keep things, as
 * for a rank that moves, only those that are missing are put back. */
int rp_held_roll_back(const rp_json *list, const char *snapshot, const rp_rollback *rollback, rp_why *why);

#endif
