/* Reprise's additions to MPI, with which a program can take part in its checkpoints. None is needed for them. Unless it
 * says otherwise, each is for use between MPI_Init and MPI_Finalize. */
#ifndef REPRISE_MPI_EXT_H
#define REPRISE_MPI_EXT_H

#ifndef REPRISE_BUILDING_FACE
#include <mpi.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define MPIX_CHECKPOINT 1

enum {
    MPIX_CHECKPOINT_BEFORE = 1,    /* a snapshot is about to be taken */
    MPIX_CHECKPOINT_CONTINUED = 2, /* the same process goes on */
    MPIX_CHECKPOINT_RESTARTED = 3, /* it has been restored from the snapshot */
    MPIX_CHECKPOINT_FAILED = 4     /* no snapshot was taken, and the job goes on */
};

/* Takes a snapshot of the whole job, and returns when that is durable, or after a restart from it. It is collective
 * over `comm`; one rank alone gives MPI_COMM_SELF. With `stop`, the job then ends with status 85. `*outcome` is
 * CONTINUED, RESTARTED or FAILED; the last also in a job that was started without checkpoints. */
int MPIX_Checkpoint(MPI_Comm comm, int stop, int *outcome);

/* No snapshot is taken while any rank is between these two. They nest, and MPI may be used in between. */
int MPIX_Checkpoint_hold(void);
int MPIX_Checkpoint_release(void);

/* A callback gets BEFORE, and then CONTINUED or RESTARTED; a migration counts as a restart. BEFORE goes to the newest
 * callback first, and the others to the oldest. They run on a thread of the library's, while no rank holds checkpoints
 * off and the program's threads go on outside MPI. They must not call MPI. */
typedef void MPIX_Checkpoint_function(int event, void *state);

int MPIX_Checkpoint_add_callback(MPIX_Checkpoint_function *callback, void *state);
int MPIX_Checkpoint_remove_callback(MPIX_Checkpoint_function *callback, void *state);

#define MPIX_CUDA_AWARE_SUPPORT 1

/* Returns 1 if this host has the CUDA driver, so that every buffer of an MPI call may be in device memory, and else 0.
 * It may be called at any time. */
int MPIX_Query_cuda_support(void);

#ifdef __cplusplus
}
#endif

#endif
