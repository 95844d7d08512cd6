#include "bindings/commons.h"

#include "bindings/support.h"

enum { STATUS_SIZE = sizeof(MPI_Status) / sizeof(int) };

FACE_COMMON int mpi_fortran_bottom_, mpi_fortran_in_place_, mpi_fortran_errcodes_ignore_, mpi_fortran_unweighted_,
    mpi_fortran_weights_empty_, mpi_fortran_buffer_automatic_, mpi_fortran_status_ignore_[STATUS_SIZE],
    mpi_fortran_statuses_ignore_[STATUS_SIZE];
FACE_COMMON char mpi_fortran_argv_null_, mpi_fortran_argvs_null_;

FACE_EXPORT int *MPI_F_STATUS_IGNORE = FORTRAN_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE = FORTRAN_STATUSES_IGNORE;
FACE_EXPORT int *MPI_F08_STATUS_IGNORE = FORTRAN_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE = FORTRAN_STATUSES_IGNORE;
