/* The undo journal: what each file was before the job first changed it after a cut. docs/snapshots.md has the format.
 *
 * A generation runs from one cut to the next. It has an entry for each path that was changed, and copies of the bytes
 * that were overwritten or removed. Any process on any host may add to it without a lock: it looks at the file,
 * publishes what it saw under a name that only the first can take, and makes its change only once that name exists.
 *
 * This is the side that writes. The preloaded library holds it, so it does not allocate, and its layouts never change.
 */
#ifndef RP_CR_FILES_JOURNAL_H
#define RP_CR_FILES_JOURNAL_H

#include "cr/sandbox.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

enum { RP_JOURNAL_BLOCK = 4 << 20, RP_JOURNAL_KEY = 32 };

/* In a generation: a file that is there unless something could not be recorded, and the scope of shared files. */
#define RP_JOURNAL_INTACT "intact"
#define RP_JOURNAL_SHARED "shared"

/* After an entry's name, for all of the file: a sealed copy, or the file itself. A block has its number there. */
#define RP_JOURNAL_COPY ".copy"
#define RP_JOURNAL_LINK ".link"

/* Where changes are to be recorded. The daemon keeps one in this file, which the job's processes map. */
#define RP_JOURNAL_POST RP_SANDBOX_HOME "/journal"

typedef struct {
    uint64_t stamp;                  /* changes whenever the rest does */
    dev_t store;                     /* the device of the generation */
    char shared[256], own[256];      /* the scopes for files that all hosts have, and for this host's */
    char generation[PATH_MAX - 512]; /* empty while there is no journal */
} rp_journal_post;

typedef struct {
    uint64_t check;
    uint64_t mode; /* 0 if there was nothing */
    int64_t length, modified_ns;
    uint64_t tail;
    char texts[2 * PATH_MAX]; /* the path, and what a symbolic link says */
} rp_journal_entry;

/* Follows the texts of a regular file's entry. All zeroes if that ends before it, or if the file system cannot tell. */
typedef struct {
    uint64_t handle; /* a hash that all names of the file share, and no other file */
    uint64_t links;
} rp_journal_inode;

rp_journal_inode rp_journal_inode_of(const rp_journal_entry *entry);

/* The name of a path's entry. */
void rp_journal_key(const char *path, char key[RP_JOURNAL_KEY + 1]);

/* Fails unless the file is a whole entry. */
int rp_journal_load_entry(const char *path, rp_journal_entry *entry);

/* Sets `*hash` to that of the last bytes before `length`, by which a file is known again. They lie within one block.
 * Returns 0, or -1 with errno set. */
int rp_journal_hash_tail(int fd, off_t length, uint64_t *hash);

typedef enum {
    RP_CHANGE_WRITE,  /* the path will be created, or grow, or have the bytes of a range replaced */
    RP_CHANGE_MADE,   /* it has just been created */
    RP_CHANGE_REMOVE, /* the file will be gone */
    RP_CHANGE_MOVE,   /* it will live on under another name */
} rp_change;

/* `path` is absolute and has no symbolic link before its end. Returns the length of the file's start that later changes
 * must still be announced for, or -1 with errno set. It retries after an I/O error. */
off_t rp_journal_note(const rp_journal_post *post, const char *path, rp_change change, off_t from, off_t to);

/* Notes both, and all below them. The buffers are used for that. */
int rp_journal_note_rename(const rp_journal_post *post, char from[PATH_MAX], char to[PATH_MAX]);

/* After a failure: marks the generation as incomplete, and tells the user once. */
void rp_journal_give_up(const rp_journal_post *post, const char *path);

#endif
