/* The wait and test calls. A NULL request stands for MPI_REQUEST_NULL, and NULL statuses are ignored. */
#ifndef RP_MPI_COMPLETION_H
#define RP_MPI_COMPLETION_H

#include "mpi/request.h"

typedef enum {
    RP_WAIT,
    RP_TEST,
    RP_PEEK, /* tests, and leaves the requests as they are */
} rp_completion;

/* `index` and `flag` may be NULL. */
int rp_complete_any(rp_completion how, int count, rp_request **requests, int *index, int *flag, rp_status *status);
int rp_complete_all(rp_completion how, int count, rp_request **requests, int *flag, rp_status *statuses);
int rp_complete_some(rp_completion how, int count, rp_request **requests, int *done, int *indexes, rp_status *statuses);

#endif
