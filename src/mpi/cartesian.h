/* Cartesian topologies. Ranks keep their order: a placement chosen now would not outlive a restart. */
#ifndef RP_MPI_CARTESIAN_H
#define RP_MPI_CARTESIAN_H

#include "mpi/comm.h"

int rp_cart_map(const rp_comm *comm, int dimensions, const int *sizes, int *rank);
int rp_cart_create(rp_comm *comm, int dimensions, const int *sizes, const int *periods, rp_comm **made);
int rp_cart_sub(rp_comm *comm, const int *remain, rp_comm **made);

int rp_cart_dimensions(const rp_comm *comm, int *dimensions);
int rp_cart_get(const rp_comm *comm, int room, int *sizes, int *periods, int *coordinates);
int rp_cart_coordinates(const rp_comm *comm, int rank, int room, int *coordinates);
int rp_cart_rank(const rp_comm *comm, const int *coordinates, int *rank);
int rp_cart_shift(const rp_comm *comm, int direction, int distance, int *source, int *destination);

#endif
