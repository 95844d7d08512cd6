/* Generalized requests, which the program completes itself. */
#ifndef RP_MPI_GENERALIZED_H
#define RP_MPI_GENERALIZED_H

#include "mpi/request.h"

int rp_generalized_start(void *query, void *release, void *cancel, void *extra, rp_request **request);
int rp_generalized_complete(rp_request *request);

/* MPI_Request_free, for a request of any kind. */
int rp_generalized_free(rp_request **request);

#endif
