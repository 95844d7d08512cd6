/* The combined send and receive. */
#ifndef RP_MPI_SENDRECV_H
#define RP_MPI_SENDRECV_H

#include "mpi/request.h"

/* With `replacing`, both are one buffer. */
int rp_sendrecv(rp_data out, int destination, int out_tag, rp_data in, int source, int in_tag, bool replacing,
                rp_comm *comm, rp_status *status, rp_form form);

#endif
