/* Spawning. The new ranks join the job, and so its snapshots. */
#ifndef RP_MPI_SPAWN_H
#define RP_MPI_SPAWN_H

#include "mpi/comm.h"

/* What is to be started. It counts only at the root, and `arguments`, `infos` and their elements may be NULL. */
typedef struct {
    int count;
    const char *const *commands;
    char **const *arguments;
    const int *sizes;
    rp_info *const *infos;
} rp_programs;

int rp_comm_spawn(rp_programs programs, int root, rp_comm *comm, rp_comm **made, int *errors);

/* At the end of MPI_Init: the other side of that call, if this rank was spawned. */
int rp_meet_parents(void);

#endif
