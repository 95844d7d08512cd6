/* Puts, gets and accumulates. */
#ifndef RP_MPI_RMA_ACCESS_H
#define RP_MPI_RMA_ACCESS_H

#include "mpi/op.h"
#include "mpi/rma/window.h"

typedef struct {
    int rank;
    int64_t displacement, count;
    rp_datatype *type;
} rp_target;

/* `request` is NULL but for the forms that have one. */
int rp_put(rp_data origin, rp_target target, rp_win *window, rp_request **request);
int rp_get(rp_data result, rp_target target, rp_win *window, rp_request **request);

/* `result` is NULL if the old value is not wanted. */
int rp_accumulate(rp_data origin, const rp_data *result, rp_target target, rp_op *op, rp_win *window,
                  rp_request **request);

int rp_compare_and_swap(const void *value, const void *expected, void *result, rp_target target, rp_win *window);

/* Sends an order that concerns no memory. Its reply is counted among the pending messages, and goes to *error, which is
 * NULL if there is none. */
void rp_access_order(rp_win *window, int rank, int kind, int *error);

#endif
