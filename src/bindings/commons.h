/* Fortran's common blocks, whose addresses are its special arguments, in our own mpif.h and in Open MPI's. */
#ifndef RP_BINDINGS_COMMONS_H
#define RP_BINDINGS_COMMONS_H

extern int mpi_fortran_bottom_, mpi_fortran_in_place_, mpi_fortran_errcodes_ignore_, mpi_fortran_unweighted_,
    mpi_fortran_weights_empty_, mpi_fortran_buffer_automatic_, mpi_fortran_status_ignore_[],
    mpi_fortran_statuses_ignore_[];
extern char mpi_fortran_argv_null_, mpi_fortran_argvs_null_;

#define FORTRAN_BOTTOM (&mpi_fortran_bottom_)
#define FORTRAN_IN_PLACE (&mpi_fortran_in_place_)
#define FORTRAN_STATUS_IGNORE mpi_fortran_status_ignore_
#define FORTRAN_STATUSES_IGNORE mpi_fortran_statuses_ignore_
#define FORTRAN_ERRCODES_IGNORE (&mpi_fortran_errcodes_ignore_)
#define FORTRAN_ARGVS_NULL (&mpi_fortran_argvs_null_)
#define FORTRAN_ARGV_NULL (&mpi_fortran_argv_null_)
#define FORTRAN_UNWEIGHTED (&mpi_fortran_unweighted_)
#define FORTRAN_WEIGHTS_EMPTY (&mpi_fortran_weights_empty_)
#define FORTRAN_BUFFER_AUTOMATIC (&mpi_fortran_buffer_automatic_)

#define FORTRAN_KEY(key) (key)
#define FORTRAN_CALLBACK_ALIAS(name)

#endif
