/* What users have said about algorithms. It is the same at all ranks, and stays so across restarts. */
#ifndef RP_MPI_COLL_TUNING_H
#define RP_MPI_COLL_TUNING_H

#include "mpi/comm.h"
#include "util/rules.h"

/* When MPI starts: reads the rules. */
int rp_tuning_start(void);

/* A number that differs between ranks if their rules or forced algorithms do, or 0 if those do not count. */
int64_t rp_tuning_fingerprint(void);

/* Notes for a new communicator which algorithms are forced now. NULL if there is nothing to note. To be freed. */
struct rp_tuning *rp_tuning_new(void);

rp_choice rp_tuning_choose(rp_comm *comm, rp_collective collective, int64_t bytes, rp_choice usual);

/* `bytes` is the size that rules go by. */
static inline rp_choice rp_choose(rp_comm *comm, rp_collective collective, int64_t bytes, rp_choice usual)
{
    return rp_unlikely(comm->tuning) ? rp_tuning_choose(comm, collective, bytes, usual) : usual;
}

#define RP_USE(number) ((rp_choice){.algorithm = (number)})

#endif
