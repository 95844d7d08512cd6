/* What the collectives that compute have in common. */
#ifndef RP_MPI_COLL_REDUCTION_H
#define RP_MPI_COLL_REDUCTION_H

#include "mpi/coll/fold.h"

/* From this many bytes, ranks share the arithmetic of a vector and do not each take it whole. */
enum { RP_LONG_VECTOR = 16 << 10 };

RP_INLINE rp_data rp_input_of(const void *input, rp_data result)
{
    return input == RP_IN_PLACE ? result : RP_DATA(input, result.count, result.type);
}

RP_INLINE int rp_check_reduction(const void *input, rp_data result, const rp_op *op, bool has_result)
{
    if (has_result) RP_TRY(rp_data_check(result));
    if (!has_result || input != RP_IN_PLACE) RP_TRY(rp_data_check(RP_DATA(input, result.count, result.type)));
    if (has_result) RP_TRY(rp_check_apart(input, result));
    if (rp_unlikely(result.type == rp_byte) && !rp_face_is_lenient && !op->function && op->object.id != RP_ID_BAND &&
        op->object.id != RP_ID_BOR && op->object.id != RP_ID_BXOR)
        return rp_error(RP_ERR_OP, "%s is not defined for MPI_BYTE; use MPI_UINT8_T", op->name);
    return rp_op_check(op, result.type);
}

/* How many elements of the data go into `segment` bytes, where 0 stands for all. */
static inline int64_t rp_segment_count(rp_data data, int64_t segment)
{
    return !segment || segment >= rp_data_size(data) ? data.count : RP_MAX(segment / data.type->size, 1);
}

/* Up a tree, whose root has a result. */
void rp_plan_reduction(rp_schedule *schedule, rp_op *op, rp_data input, const rp_data *result, const rp_tree *tree,
                       int64_t segment, const rp_comm *comm);

/* Each rank sends every other its part, elements `starts[i]` to `starts[i + 1]` or else all, and sums up its own. */
void rp_plan_pairwise(rp_schedule *schedule, rp_op *op, rp_data input, const int64_t *starts, rp_data result,
                      const rp_comm *comm);

#endif
