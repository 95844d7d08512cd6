/* What MPICH's libraries export beside the functions. */
#include "bindings/support.h"

#define HANDLE(id, value) [id] = (value),
uint32_t face_predefined[FACE_PREDEFINED_IDS] = {FACE_HANDLES(HANDLE)};
uint16_t face_ids[FACE_SLOT(FACE_DYNAMIC)];

__attribute__((constructor)) static void index_handles(void)
{
    for (int id = 0; id < FACE_PREDEFINED_IDS; id++)
        if (face_predefined[id]) face_ids[FACE_SLOT(face_predefined[id])] = id;
    face_ids[0] = RP_ID_FILE_NULL;
}

FACE_COMMON int mpipriv1_[7], mpipriv2_[6], mpifcmb5_, mpifcmb9_, mpifcmba_;
FACE_COMMON char mpiprivc_[2];

FACE_EXPORT int *MPI_F_STATUS_IGNORE = &mpipriv1_[2], *MPI_F_STATUSES_IGNORE = &mpipriv2_[0];
FACE_EXPORT int *MPI_F08_STATUS_IGNORE = MPIR_F08_MPI_STATUS_IGNORE_OBJ,
                *MPI_F08_STATUSES_IGNORE = MPIR_F08_MPI_STATUSES_IGNORE_OBJ;

/* These constants are variables here. */
FACE_EXPORT void *const unweighted __asm__("MPI_UNWEIGHTED") = MPI_UNWEIGHTED;
FACE_EXPORT void *const weights_empty __asm__("MPI_WEIGHTS_EMPTY") = MPI_WEIGHTS_EMPTY;
FACE_EXPORT void *const all_handles __asm__("MPI_T_PVAR_ALL_HANDLES") = MPI_T_PVAR_ALL_HANDLES;

FACE_EXPORT int MPIR_Dup_fn(int handle, int key, void *extra, void *value, void **copy, int *copied)
{
    (void)handle, (void)key, (void)extra;
    return THEN(SET(copy, value), SET(copied, true));
}
