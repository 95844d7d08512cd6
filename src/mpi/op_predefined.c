/* The predefined operations: one loop for each pair of operation and representation that the standard allows.
 * This file is compiled with -fwrapv, so that signed sums wrap as programs expect, and with no fused arithmetic. */
#include "mpi/op.h"
#include "mpi/scalar.h"
#include "util/cpu.h"

#define DO_SUM(a, b, out) out = (a) + (b)
#define DO_PROD(a, b, out) out = (a) * (b)
#define DO_MIN(a, b, out) out = (b) < (a) ? (b) : (a)
#define DO_MAX(a, b, out) out = (b) > (a) ? (b) : (a)
#define DO_BAND(a, b, out) out = (a) & (b)
#define DO_BOR(a, b, out) out = (a) | (b)
#define DO_BXOR(a, b, out) out = (a) ^ (b)
#define DO_LAND(a, b, out) out = (a) && (b)
#define DO_LOR(a, b, out) out = (a) || (b)
#define DO_LXOR(a, b, out) out = !(a) != !(b)
#define LOCATE(a, b, out, better)                                                                                      \
    bool second = (b).value better(a).value || ((b).value == (a).value && (b).index < (a).index);                      \
    (out).value = second ? (b).value : (a).value, (out).index = second ? (b).index : (a).index
#define DO_MINLOC(a, b, out) LOCATE(a, b, out, <)
#define DO_MAXLOC(a, b, out) LOCATE(a, b, out, >)

/* Each family applies X to its operations. */
#define OPAQUE(X, s)
#define BITS(X, s) X(BAND, s) X(BOR, s) X(BXOR, s)
#define LOGICAL(X, s) X(LAND, s) X(LOR, s) X(LXOR, s)
#define COMPLEX(X, s) X(SUM, s) X(PROD, s)
#define REAL(X, s) COMPLEX(X, s) X(MIN, s) X(MAX, s)
#define INTEGER(X, s) REAL(X, s) BITS(X, s) LOGICAL(X, s)
#define LOCATION(X, s) X(MINLOC, s) X(MAXLOC, s)

#define DEFINE_LOOP(name, op, scalar)                                                                                  \
    static void name(const void *left, const void *right, void *out, int64_t count)                                    \
    {                                                                                                                  \
        typedef rp_scalar_##scalar element __attribute__((aligned(1)));                                                \
        const element *a = left, *b = right;                                                                           \
        element *result = out;                                                                                         \
        _Pragma("GCC ivdep") for (int64_t i = 0; i < count; i++) { DO_##op(a[i], b[i], result[i]); }                   \
    }
#define DEFINE_KERNEL(op, scalar) DEFINE_LOOP(op##_##scalar, op, scalar)

/* The common ones also have loops with longer vectors. */
/* clang-format off */
#define WIDENED(X) \
    REAL(X, FLOAT) REAL(X, DOUBLE) REAL(X, I32) REAL(X, I64) REAL(X, U32) REAL(X, U64) \
    BITS(X, I32) BITS(X, I64) BITS(X, U32) BITS(X, U64) X(SUM, FLOAT_COMPLEX) X(SUM, DOUBLE_COMPLEX)
/* clang-format on */
#define DEFINE_WIDE_KERNELS(op, scalar)                                                                                \
    RP_CPU_WIDE DEFINE_LOOP(wide_##op##_##scalar, op, scalar)                                                          \
    RP_CPU_WIDEST DEFINE_LOOP(widest_##op##_##scalar, op, scalar)

/* NOLINTBEGIN(bugprone-narrowing-conversions,bugprone-signed-char-misuse): results wrap to their type */
#define RP_SCALAR(name, type, family) family(DEFINE_KERNEL, name)
#include "mpi/scalars.def"
#undef RP_SCALAR
WIDENED(DEFINE_WIDE_KERNELS)
/* NOLINTEND(bugprone-narrowing-conversions,bugprone-signed-char-misuse) */

#define OPERATIONS(X) INTEGER(X, ) LOCATION(X, ) X(REPLACE, ) X(NO_OP, )
#define DEFINE_OP(op, unused) static rp_op op_##op = {.name = "MPI_" #op, .commutative = true};
#define PREDEFINE_OP(op, unused) rp_object_predefine(&op_##op.object, RP_KIND_OP, RP_ID_##op);
#define SET_KERNEL(op, scalar) op_##op.kernels[RP_SCALAR_##scalar] = op##_##scalar;

OPERATIONS(DEFINE_OP)

__attribute__((constructor)) static void predefine(void)
{
    OPERATIONS(PREDEFINE_OP)
    op_REPLACE.commutative = op_NO_OP.commutative = false;
#define RP_SCALAR(name, type, family) family(SET_KERNEL, name)
#include "mpi/scalars.def"
#undef RP_SCALAR
}

void rp_op_choose_kernels(void)
{
    int level = rp_cpu_vector_level();
#define CHOOSE_KERNEL(op, scalar)                                                                                      \
    op_##op.kernels[RP_SCALAR_##scalar] =                                                                              \
        (rp_kernel *const[]){op##_##scalar, wide_##op##_##scalar, widest_##op##_##scalar}[level];
    WIDENED(CHOOSE_KERNEL)
}
