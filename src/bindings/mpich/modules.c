/* The variables and small procedures of MPICH's module mpi_f08, under the names that gfortran gives them. */
#include "bindings/sections.h"

#define MODULE(module, name) __asm__("__mpi_f08_" #module "_MOD_mpi_" #name)

FACE_COMMON int MPIR_F08_MPI_BOTTOM, MPIR_F08_MPI_IN_PLACE, MPIR_F08_MPI_BUFFER_AUTOMATIC,
    MPIR_F08_MPI_STATUS_IGNORE_OBJ[5], MPIR_F08_MPI_STATUSES_IGNORE_OBJ[5];
FACE_COMMON int f08_errcodes_ignore, f08_unweighted, f08_weights_empty;
FACE_COMMON char f08_argv_null, f08_argvs_null;

#define COMPARISON(name, test)                                                                                         \
    FACE_EXPORT int f08_##name(const int *a, const int *b) MODULE(types, name);                                        \
    int f08_##name(const int *a, const int *b) { return *a test * b; }
#define COMPARISONS(name)                                                                                              \
    COMPARISON(name##_eq, ==)                                                                                          \
    COMPARISON(name##_f08_eq_f, ==)                                                                                    \
    COMPARISON(name##_f_eq_f08, ==)                                                                                    \
    COMPARISON(name##_neq, !=) COMPARISON(name##_f08_neq_f, !=) COMPARISON(name##_f_neq_f08, !=)
FORTRAN_HANDLES(COMPARISONS)

#define SIZEOF(name)                                                                                                   \
    FACE_EXPORT void f08_sizeof_##name(const fortran_array *value, int *size, int *error)                              \
        MODULE(types, sizeof_##name);                                                                                  \
    void f08_sizeof_##name(const fortran_array *value, int *size, int *error) { give_size(value, size, error); }

static void give_size(const fortran_array *value, int *size, int *error)
{
    *size = (int)value->element_size;
    if (error) *error = RP_SUCCESS;
}

/* clang-format off */
SIZEOF(character) SIZEOF(logical) SIZEOF(xint8) SIZEOF(xint16) SIZEOF(xint32) SIZEOF(xint64)
SIZEOF(xreal32) SIZEOF(xreal64) SIZEOF(xreal128) SIZEOF(xcomplex32) SIZEOF(xcomplex64) SIZEOF(xcomplex128)

FACE_EXPORT void f08_status_f2f08(const void *from, void *to, int *error) MODULE(types, status_f2f08);
/* clang-format on */
FACE_EXPORT void f08_status_f082f(const void *from, void *to, int *error) MODULE(types, status_f082f)
    __attribute__((alias("__mpi_f08_types_MOD_mpi_status_f2f08")));

void f08_status_f2f08(const void *from, void *to, int *error)
{
    memcpy(to, from, sizeof(MPI_Status));
    if (error) *error = RP_SUCCESS;
}

FACE_EXPORT void mpi_f_sync_reg_f08ts_(__attribute__((unused)) void *buffer) {}
