/* Puts files back as they were. Whatever that replaces or cuts off is kept. */
#ifndef RP_CR_FILES_ROLLBACK_H
#define RP_CR_FILES_ROLLBACK_H

#include "cr/files/journal.h"
#include "util/status.h"

typedef struct {
    const char *keep; /* a directory, which is made when it is first needed */

    /* If later snapshots exist, a rollback is a change like any other, and is journalled so that they can undo it.
     * Otherwise this has no generation. */
    rp_journal_post journal;
} rp_rollback;

/* Bytes that belong at `at`. */
typedef struct {
    char *source;
    off_t source_offset, at, size;
} rp_former_piece;

/* A regular file as it was. The pieces ascend; what they leave out has not changed. */
typedef struct {
    const char *path;
    mode_t mode;
    off_t length;
    int64_t modified_ns;
    rp_former_piece *pieces;
    size_t count;
} rp_former_file;

#define RP_AUTO_FORMER __attribute__((cleanup(rp_former_free)))
void rp_former_free(rp_former_file *former);

/* Returns 1 if the open file has all the pieces, 0 if it has not, or -1 if one of them cannot be read. */
int rp_former_matches(const rp_former_file *former, int fd, rp_why *why);

int rp_roll_back_file(const rp_rollback *rollback, const rp_former_file *former, rp_why *why);

/* Takes away whatever has this name. A directory stays if it is not empty. */
int rp_set_aside(const rp_rollback *rollback, const char *path, rp_why *why);

/* Announces any other change. */
void rp_rollback_note(const rp_rollback *rollback, const char *path, rp_change change, off_t from, off_t to);

#endif
