/* One rank within a snapshot: CRIU's images, its memory, and a record of what CRIU does not know. docs/snapshots.md has
 * the format. Unless it says otherwise, each call is slow, may change the calling process's clocks, and is meant for a
 * process of its own. Between calls, a rank's things are in a working directory of the sandbox. */
#ifndef RP_CR_IMAGE_H
#define RP_CR_IMAGE_H

#include "cr/files/held.h"

#include <stdbool.h>

typedef struct {
    const char *path;
    int sequence;
    const char *base; /* an earlier snapshot to share chunks with, or empty */
    const char *store;
    int base_generation; /* of the journal */
} rp_draft;

/* When the rank's memory is stored. */
typedef enum {
    RP_PAGES_AT_SAVE,
    RP_PAGES_AT_FLUSH, /* the rank stays frozen until then */
    RP_PAGES_FROM_TWINS,
} rp_page_timing;

typedef struct {
    int rank;
    pid_t root; /* 0 if the rank has exited */
    const rp_frozen *frozen;
    rp_neighbourhood holdings;
    const char *host;
    uint64_t shielded; /* signals that must not be pending in the image */
    bool moving;
    rp_page_timing timing;
    uint64_t pipes[3]; /* the inodes of its standard streams; 0 for one that is no pipe of ours */
    const char *code;  /* the name of its copy of Reprise */
    const void *input; /* what has been sent to its standard input and not read */
    size_t input_size;
    rp_json *notes; /* the daemon's own fields for the record */
} rp_image_source;

/* In image_save.c. While the rank is frozen. */
int rp_image_save(const rp_draft *draft, const rp_image_source *source, rp_why *why);

/* Completes what rp_image_save began. */
int rp_image_flush(const rp_draft *draft, int rank, rp_why *why);

/* Quick: how many bytes that has added to the store. */
int64_t rp_image_bytes(const rp_draft *draft, int rank);

/* In image.c. The record: "pid", "host", "threads", "code", "files", "sysv" and the notes. */
rp_json *rp_image_load(const char *snapshot, int rank, rp_why *why);

/* Reads all that the snapshot holds of the rank, and checks it. It needs no sandbox. */
int rp_image_verify(const char *snapshot, int rank, rp_why *why);

/* Verifies all but the bulk of memory, and the rank's files, and brings its code and System V objects into the sandbox.
 * Images that are too large to keep in memory go under `scratch`. */
int rp_image_check(const rp_held_origin *origin, int rank, const char *scratch, rp_why *why);

/* After rp_image_check: brings the rank back, frozen, with these descriptors (or -1) as its standard streams. It starts
 * no threads, which could take the IDs of ranks that are yet to be restored. */
int rp_image_restore(const char *snapshot, int rank, const int streams[3], rp_why *why);

/* After rp_image_restore: writes the bulk of the rank's memory, from several threads. */
int rp_image_fill_memory(const char *snapshot, int rank, rp_why *why);

/* Quick, and after rp_image_check: the rank's unread input, to be freed. */
char *rp_image_input(int rank, size_t *size, rp_why *why);

#endif
