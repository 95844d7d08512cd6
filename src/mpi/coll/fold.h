/* One rank's share of a reduction under way: the values of some subtrees of the order in team.h. Any ranges of ranks
 * can be added in any order, and subtrees are combined as soon as both halves are there. */
#ifndef RP_MPI_COLL_FOLD_H
#define RP_MPI_COLL_FOLD_H

#include "mpi/coll/team.h"
#include "mpi/coll/tree.h"

/* A range has at most two subtrees of each height. A fold has room for two ranges, and a batch that is arriving. */
enum { RP_RANGE_SUBTREES = 2 * RP_RANK_BITS + 2, RP_FOLD_LIMIT = 4 * RP_RANGE_SUBTREES };

typedef struct {
    int low, high;
    char *base;
} rp_subtotal;

typedef struct {
    rp_schedule *schedule;
    rp_op *op;
    rp_team team;
    int rank;
    int64_t capacity; /* of the buffers, in elements */
    rp_data input;
    char *result;
    bool has_result, result_is_free;
    bool sending, receiving; /* since the last wait */
    int count, spare_count;
    rp_subtotal held[RP_FOLD_LIMIT]; /* in the order of ranks */
    char *spare[RP_FOLD_LIMIT + 1];
} rp_fold;

/* For vectors of up to `capacity` elements, one after another. */
void rp_fold_open(rp_fold *fold, rp_schedule *schedule, rp_op *op, int64_t capacity, const rp_comm *comm);

/* Starts with this rank's own value. `result` is NULL at a rank that gets none, and may have the input's base. */
void rp_fold_begin(rp_fold *fold, rp_data input, const rp_data *result);

/* Sends all that is held, which must be one range. */
void rp_fold_send(rp_fold *fold, int peer);

/* Takes in the range that a peer sends. The first may leave it under way, for a later call to settle. */
void rp_fold_receive(rp_fold *fold, int low, int high, int peer);
void rp_fold_absorb(rp_fold *fold, int low, int high, int peer);

/* Takes in the children's ranges, and sends to the parent if there is one. */
void rp_fold_ascend(rp_fold *fold, const rp_tree *tree);

/* When all ranks are in: puts the total in the result. */
void rp_fold_finish(rp_fold *fold);

#endif
