/* Reduction operations. */
#ifndef RP_MPI_OP_H
#define RP_MPI_OP_H

#include "mpi/datatype.h"
#include "mpi/face.h"

/* `count` points to an int, or in the large form to an int64_t; `type` points to a handle. */
typedef void rp_user_function(void *in, void *inout, void *count, void *type);

typedef void rp_kernel(const void *left, const void *right, void *out, int64_t count);

typedef struct {
    rp_object object;
    const char *name;
    bool commutative, large;
    rp_language language;
    rp_user_function *function;          /* of the program's operations */
    rp_kernel *kernels[RP_SCALAR_COUNT]; /* of the predefined ones */
} rp_op;

/* Picks the loops for this processor, which a restart may have changed. All give the same bits. */
void rp_op_choose_kernels(void);

int rp_op_create(bool large, rp_user_function *function, int commutative, rp_op **op);
void rp_op_release(rp_op *op);
int rp_op_free(rp_op *op);

/* Whether the operation is defined for the type. */
int rp_op_check(const rp_op *op, const rp_datatype *type);

/* out = left op right, where all three have the count and type of `out`, which may be either operand. If it is
 * `left`, then `right` may be overwritten. The program's function runs outside the gate. */
void rp_op_apply(const rp_op *op, const char *left, char *right, rp_data out);

int rp_reduce_local(const void *in, rp_data inout, const rp_op *op);

#endif
