/* Runs the CRIU program, from inside the sandbox. */
#ifndef RP_CR_CRIU_H
#define RP_CR_CRIU_H

#include "cr/freeze.h"

#include <stdint.h>
#include <sys/types.h>

/* In trial.c. Picks the CRIU for the calls below: the one that crs_criu_path names, or else the first with which a
 * process survives every step of a checkpoint and a restart here. The caller is the sandbox's first process, and has no
 * children. */
int rp_criu_choose(rp_why *why);

/* Makes the calls below use the program `path`, untried. */
int rp_criu_select(const char *path, rp_why *why);

const char *rp_criu_path(void);

/* As in "4.1.1", or empty if it does not say. */
const char *rp_criu_get_version(void);

/* Fails unless it can read the images that CRIU `version` wrote. An empty `version` passes. */
int rp_criu_check_version(const char *version, rp_why *why);

/* Dumps a tree of processes and leaves it running. `swaps` is as rp_swaps_directory gives it, and need not exist.
 * This and the restore fail if one of the `tree`'s threads dies meanwhile. */
int rp_criu_dump(pid_t root, const rp_frozen *tree, const char *directory, const char *swaps, rp_why *why);

/* One of a rank's standard streams: the pipe that it was, and the descriptor to put in its place (or -1). */
typedef struct {
    uint64_t inode;
    int fd;
} rp_criu_pipe;

/* The root becomes a child of the sandbox's first process. */
int rp_criu_restore(const rp_frozen *tree, const char *directory, const char *swaps, const rp_criu_pipe pipes[3],
                    rp_why *why);

#endif
