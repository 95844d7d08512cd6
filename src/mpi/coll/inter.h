/* The collectives on intercommunicators. Those in collective.h pass them on to these. */
#ifndef RP_MPI_COLL_INTER_H
#define RP_MPI_COLL_INTER_H

#include "mpi/coll/blocks.h"

int rp_inter_barrier(rp_comm *comm, rp_form form);
int rp_inter_bcast(rp_data data, int root, rp_comm *comm, rp_form form);
int rp_inter_rooted(bool gathering, rp_data mine, const rp_blocks *all, int root, rp_comm *comm, rp_form form);

/* With `same_for_all`, every remote rank gets the first block. */
int rp_inter_exchange(const rp_blocks *out, bool same_for_all, const rp_blocks *in, rp_comm *comm, rp_form form);

int rp_inter_reduce(const void *input, rp_data result, rp_op *op, int root, rp_comm *comm, rp_form form);

/* With `starts`, each rank gets only the elements from its own start to the next rank's. */
int rp_inter_allreduce(const void *input, rp_data result, const int64_t *starts, rp_op *op, rp_comm *comm,
                       rp_form form);

#endif
