/* What a program can ask about the binary interface. Fortran's types are gfortran's defaults, and cannot be changed. */
#ifndef RP_MPI_ABI_H
#define RP_MPI_ABI_H

#include "mpi/info.h"

int rp_abi_info(rp_info **info);
int rp_abi_fortran_info(rp_info **info);
int rp_abi_fortran_booleans(int size, void *truth, void *falsehood, int *is_set);

#endif
