/* The memory of a shared window. It is a System V segment, which a snapshot saves once and restores for all its ranks
 * at their old addresses, or refuses to part them. */
#ifndef RP_MPI_RMA_SEGMENT_H
#define RP_MPI_RMA_SEGMENT_H

#include "mpi/comm.h"

/* One that goes when its last user does. On failure, it is NULL and the ID is -1. */
char *rp_segment_new(int64_t size, int *id);

/* Collective. It fails unless all the ranks are on one host now. */
int rp_segment_make(int64_t size, rp_comm *comm, char **memory);

void rp_segment_release(char *memory);

#endif
