/* The start and end of MPI in a process, and what a process can ask about its surroundings. */
#ifndef RP_MPI_WORLD_H
#define RP_MPI_WORLD_H

#include "mpi/comm.h"
#include "mpi/engine.h"

#include <pthread.h>

extern struct rp_world {
    _Atomic bool initialized, finalized;
    int thread_level;
    pthread_t main_thread;
} rp_world;

/* Called outside the gate. `provided` may be NULL. */
int rp_init(int required, int *provided);
int rp_finalize(void);

/* The error for a call that MPI's state rules out, or RP_SUCCESS. */
int rp_world_check(void);

/* As rp_attribute_get, and knows the predefined keys. */
int rp_comm_attribute(const rp_comm *comm, int key, void **value, int *found);

int rp_processor_name(char *name, int room, int *length);

/* The only resource that ranks are said to share: a restart binds them anew. */
#define RP_HOST_RESOURCE "hwloc://Machine"
int rp_hardware_info(rp_info **info);

int rp_alloc_mem(int64_t size, void **memory);
double rp_wtick(void);

#endif
