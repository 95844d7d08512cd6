/* MPICH's ABI. A handle is an int: a fixed value if it is predefined, and else the object's number above FACE_DYNAMIC.
 * A file's is a pointer with the same values. */
#ifndef RP_BINDINGS_MPICH_FACE_H
#define RP_BINDINGS_MPICH_FACE_H

#include "bindings/mpich/mpi.h"
#include "bindings/mpich/values.h"
#include "mpi/object.h"

#define FACE_NAME "MPICH ABI"
#define FACE_IS_STANDARD false
#define FACE_IS_LENIENT false

#define FACE_DYNAMIC 0xA0000000U
enum { FACE_PREDEFINED_IDS = 1024 };

/* Predefined handles differ in their top six or their low eight bits. */
#define FACE_SLOT(value) ((uint32_t)(value) >> 26 << 8 | ((value)&255))

extern uint32_t face_predefined[FACE_PREDEFINED_IDS];
extern uint16_t face_ids[FACE_SLOT(FACE_DYNAMIC)];

static inline uintptr_t face_id_of(uint32_t value)
{
    if (value >= FACE_DYNAMIC) return value - FACE_DYNAMIC;
    unsigned id = face_ids[FACE_SLOT(value)];
    return face_predefined[id] == value ? id : 0;
}

#define face_id(handle) face_id_of((uint32_t)(uintptr_t)(handle))

static inline uintptr_t face_handle(int id)
{
    return (unsigned)id < FACE_PREDEFINED_IDS ? face_predefined[id] : FACE_DYNAMIC + id;
}

static inline int face_to_fortran(uintptr_t id) { return (int)face_handle((int)id); }
#define face_from_fortran(number, kind) ((int)face_id(number))

static inline void face_status_store(MPI_Status *status, bool cancelled, int64_t bytes)
{
    status->low = (int)bytes;
    status->high = (int)(bytes >> 32 << 1 | cancelled);
}

static inline void face_status_load(const MPI_Status *status, bool *cancelled, int64_t *bytes)
{
    *cancelled = status->high & 1;
    *bytes = (int64_t)((uint32_t)status->high >> 1) << 32 | (uint32_t)status->low;
}

/* Fortran's common blocks, whose addresses are its special arguments. */
extern int mpipriv1_[7], mpipriv2_[6], mpifcmb5_, mpifcmb9_, mpifcmba_;
extern char mpiprivc_[2];

/* The module mpi_f08 has variables of its own for them. */
extern int MPIR_F08_MPI_BOTTOM, MPIR_F08_MPI_IN_PLACE, MPIR_F08_MPI_BUFFER_AUTOMATIC, MPIR_F08_MPI_STATUS_IGNORE_OBJ[5],
    MPIR_F08_MPI_STATUSES_IGNORE_OBJ[5];
#define F08_VARIABLE(name) f08_##name __asm__("__mpi_f08_link_constants_MOD_mpi_" #name)
extern int F08_VARIABLE(errcodes_ignore), F08_VARIABLE(unweighted), F08_VARIABLE(weights_empty);
extern char F08_VARIABLE(argv_null), F08_VARIABLE(argvs_null);

#define FORTRAN_BOTTOM &mpipriv1_[0], &MPIR_F08_MPI_BOTTOM
#define FORTRAN_IN_PLACE &mpipriv1_[1], &MPIR_F08_MPI_IN_PLACE
#define FORTRAN_STATUS_IGNORE &mpipriv1_[2], MPIR_F08_MPI_STATUS_IGNORE_OBJ
#define FORTRAN_STATUSES_IGNORE &mpipriv2_[0], MPIR_F08_MPI_STATUSES_IGNORE_OBJ
#define FORTRAN_ERRCODES_IGNORE &mpipriv2_[5], &f08_errcodes_ignore
#define FORTRAN_ARGVS_NULL &mpiprivc_[0], &f08_argvs_null
#define FORTRAN_ARGV_NULL &mpiprivc_[1], &f08_argv_null
#define FORTRAN_UNWEIGHTED &mpifcmb5_, &f08_unweighted
#define FORTRAN_WEIGHTS_EMPTY &mpifcmb9_, &f08_weights_empty
#define FORTRAN_BUFFER_AUTOMATIC &mpifcmba_, &MPIR_F08_MPI_BUFFER_AUTOMATIC

#define FORTRAN_CALLBACK_ALIAS(name)                                                                                   \
    FACE_EXPORT __typeof__(name##_) f08_##name __asm__("__mpi_f08_callbacks_MOD_" #name)                               \
        __attribute__((alias(#name "_")));

/* Fortran's predefined keys are one more than C's. */
#define FORTRAN_KEY(key) ((key) - ((key) >> 26 == MPI_TAG_UB >> 26))

#endif
