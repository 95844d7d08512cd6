/* MPI_Dims_create: the most even way to write a number as a product. */
#ifndef RP_MPI_DIMS_H
#define RP_MPI_DIMS_H

int rp_dims_create(int nodes, int dimensions, int *sizes);

#endif
