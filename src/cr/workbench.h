/* A rank's working directory, where CRIU writes and reads its images. It is in memory, unless they may be large. */
#ifndef RP_CR_WORKBENCH_H
#define RP_CR_WORKBENCH_H

#include "util/status.h"

#include <sys/types.h>

/* A file of ours in it. */
#define RP_WORK_INPUT "stdin"

/* `name` may be empty. The caller frees the path. */
char *rp_work_path(int rank, const char *name);

/* `disk` is the directory to put it in, or NULL for memory. */
int rp_work_open(int rank, const char *disk, rp_why *why);

/* Writes `size` bytes to `path`, a file in a working directory. `flags` is O_TRUNC or O_APPEND. */
int rp_work_write_file(const char *path, int flags, const void *bytes, size_t size, rp_why *why);

/* Adds to a file in it. */
int rp_work_append(int rank, const char *name, const void *bytes, size_t size, rp_why *why);

/* The list of these is always in memory, so a full disk or a draft that is removed cannot lose one. */
int rp_work_note_twin(int rank, pid_t twin, rp_why *why);

/* Ends the rank's twins, which are our children, and removes the directory and the rank's swaps. */
void rp_work_close(int rank);

#endif
