/* What MPICH's libmpichcxx imports beside MPI's functions. */
#include "bindings/cxx.h"

FACE_UNSUPPORTED_CXX(MPII_Op_set_cxx, "MPI::Op::Init")
FACE_UNSUPPORTED_CXX(MPII_Keyval_set_proxy, "Create_keyval")
FACE_UNSUPPORTED_CXX(MPII_Errhandler_set_cxx, "Create_errhandler")

enum { THROW_EXCEPTIONS_HANDLE = 0x54000002 };

/* The bindings throw the exception themselves, when a function returns an error and this handler is set. */
static void return_error(void *handle, int *code, ...)
{
    (void)handle;
    (void)code;
}

__attribute__((constructor)) static void predefine_handler(void)
{
    static rp_errhandler handler = {.function = return_error, .language = RP_C};
    rp_object_predefine(&handler.object, RP_KIND_ERRHANDLER, FACE_ID_ERRORS_THROW_EXCEPTIONS);
    face_predefined[FACE_ID_ERRORS_THROW_EXCEPTIONS] = THROW_EXCEPTIONS_HANDLE;
    face_ids[FACE_SLOT(THROW_EXCEPTIONS_HANDLE)] = FACE_ID_ERRORS_THROW_EXCEPTIONS;
}
