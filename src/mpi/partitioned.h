/* Partitioned communication. The partitions go as one message, once all are ready. */
#ifndef RP_MPI_PARTITIONED_H
#define RP_MPI_PARTITIONED_H

#include "mpi/request.h"

/* `partition` is the first of them. */
int rp_partitioned_init(bool sending, rp_data partition, int partitions, int peer, int tag, rp_comm *comm,
                        rp_request **request);

/* The partitions from `first` to `last`, or those at these places of `list`. */
int rp_partitioned_ready(rp_request *request, int first, int last, const int *list);

int rp_partitioned_arrived(rp_request *request, int partition, int *flag);

#endif
