/* Recursive halving, which leaves each player of team.h with the total of one piece of a long vector. */
#ifndef RP_MPI_COLL_HALVING_H
#define RP_MPI_COLL_HALVING_H

#include "mpi/schedule.h"

/* `work` has the shape of the input and may be the same buffer. It gets this rank's piece, in its place. */
void rp_plan_halving(rp_schedule *schedule, rp_op *op, rp_data input, rp_data work, const rp_comm *comm);

/* Then either gives every rank all pieces, */
void rp_plan_doubling_back(rp_schedule *schedule, rp_data work, const rp_comm *comm);

/* or rank i elements `starts[i]` to `starts[i + 1]`. If `starts` is NULL, `root` gets all. */
void rp_plan_handing_out(rp_schedule *schedule, rp_data work, const int64_t *starts, int root, rp_data result,
                         const rp_comm *comm);

#endif
