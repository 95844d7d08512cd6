/* Collective access. Where ranks have many short pieces, they trade them so that each reads or writes long ones. */
#ifndef RP_MPI_IO_TWO_PHASE_H
#define RP_MPI_IO_TWO_PHASE_H

#include "mpi/comm.h"
#include "mpi/io/posix.h"

/* As rp_io_move, and may change the pieces. */
int rp_io_move_together(rp_descriptor file, rp_pieces pieces, char *bytes, bool writing, rp_comm *comm);

/* Collective: the caller's own error if it has one, and otherwise that of any other rank. */
int rp_io_agree(int error, rp_comm *comm);

#endif
