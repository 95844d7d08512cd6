/* The datatype constructors, and the decoding of what they made. `large` tells a large-count form from a plain one,
 * which only the decoding can see. */
#ifndef RP_MPI_CONSTRUCTORS_H
#define RP_MPI_CONSTRUCTORS_H

#include "mpi/datatype.h"

int rp_type_dup(rp_datatype *old, rp_datatype **made);
int rp_type_contiguous(bool large, int64_t count, rp_datatype *old, rp_datatype **made);
int rp_type_resized(bool large, rp_datatype *old, int64_t lb, int64_t extent, rp_datatype **made);

/* The combiner is VECTOR or HVECTOR. */
int rp_type_vector(bool large, int combiner, int64_t count, int64_t length, int64_t stride, rp_datatype *old,
                   rp_datatype **made);

/* INDEXED, HINDEXED, their _BLOCK forms (one length) and STRUCT (a type for each block, not one for all). */
int rp_type_blocks(bool large, int combiner, int64_t count, rp_ints lengths, rp_ints displacements,
                   rp_datatype *const *types, rp_datatype **made);

int rp_type_subarray(bool large, int dimensions, rp_ints sizes, rp_ints subsizes, rp_ints starts, int order,
                     rp_datatype *old, rp_datatype **made);
int rp_type_darray(bool large, int size, int rank, int dimensions, rp_ints sizes, const int *distributions,
                   const int *arguments, const int *grid, int order, rp_datatype *old, rp_datatype **made);

/* `counts` is NULL in the plain forms, which refuse a type that a large-count form made. */
int rp_type_envelope(const rp_datatype *type, int64_t *integers, int64_t *addresses, int64_t *counts, int64_t *types,
                     int *combiner);

/* `room` has the length of each of the four arrays. Each type comes with a reference. */
int rp_type_contents(const rp_datatype *type, const int64_t room[RP_RECIPE_LISTS], int *integers, int64_t *addresses,
                     int64_t *counts, rp_datatype **types);

#endif
