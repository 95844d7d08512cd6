/* The collective operations. Each checks its arguments, chooses an algorithm, and has that write a schedule. */
#ifndef RP_MPI_COLL_COLLECTIVE_H
#define RP_MPI_COLL_COLLECTIVE_H

#include "mpi/coll/blocks.h"

static inline int rp_check_root(const rp_comm *comm, int root)
{
    return rp_comm_check_rank(comm, root, RP_ERR_ROOT, "root");
}

int rp_barrier(rp_comm *comm, rp_form form);
int rp_bcast(rp_data data, int root, rp_comm *comm, rp_form form);
int rp_gather(rp_data mine, const rp_blocks *all, int root, rp_comm *comm, rp_form form);
int rp_scatter(const rp_blocks *all, rp_data mine, int root, rp_comm *comm, rp_form form);
int rp_allgather(rp_data mine, const rp_blocks *all, rp_comm *comm, rp_form form);
int rp_alltoall(const rp_blocks *out, const rp_blocks *in, rp_comm *comm, rp_form form);

/* `input` has the count and type of `result`. See team.h for the order of the arithmetic. */
int rp_reduce(const void *input, rp_data result, rp_op *op, int root, rp_comm *comm, rp_form form);
int rp_allreduce(const void *input, rp_data result, rp_op *op, rp_comm *comm, rp_form form);
int rp_scan(const void *input, rp_data result, rp_op *op, bool exclusive, rp_comm *comm, rp_form form);

/* `counts` is NULL if every rank gets `result.count` elements. */
int rp_reduce_scatter(const void *input, rp_data result, const rp_ints *counts, rp_op *op, rp_comm *comm, rp_form form);

/* The rest is for the library's own use. */

/* Sends each rank its number of the bytes, which follow each other. What comes is laid out likewise, and is to be
 * freed. */
int rp_exchange_bytes(const void *out, const int64_t *out_sizes, void **in, int64_t *in_sizes, rp_comm *comm);

/* A blocking allreduce of numbers in place, with the predefined operation that has this ID. */
int rp_combine_numbers(int64_t *numbers, int count, int operation, rp_comm *comm);

/* The least and the greatest of the ranks' values. */
int rp_range_of(int64_t value, int64_t *least, int64_t *greatest, rp_comm *comm);

/* Adds a broadcast from the first of `size` ranks of the schedule's communicator, of which this is number `me`.
 * `ranks` has their ranks, or is NULL if they are all of them. */
void rp_plan_bcast(rp_schedule *schedule, rp_data data, int me, int size, const int *ranks);

#endif
