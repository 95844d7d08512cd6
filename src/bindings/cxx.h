/* What the faces share for other MPIs' libraries of C++ bindings, which call into their MPI's internals. */
#ifndef RP_BINDINGS_CXX_H
#define RP_BINDINGS_CXX_H

#include "bindings/support.h"
#include "mpi/errhandler.h"

/* The object number of MPI::ERRORS_THROW_EXCEPTIONS: the last of the standard ABI's range for error handlers. */
enum { FACE_ID_ERRORS_THROW_EXCEPTIONS = RP_ID_ERRHANDLER_NULL + 7 };

/* Defines the internal function `name`, which serves the C++ `feature`, to end the job. It does not call the error
 * handler: the bindings ignore its result, and would go on to call a C++ callback with the arguments of a C one. */
#define FACE_UNSUPPORTED_CXX(name, feature)                                                                            \
    FACE_EXPORT void name(void)                                                                                        \
    {                                                                                                                  \
        rp_say("rank %d: %s of MPI's C++ bindings is not supported; use the C function", rp_client_rank(), feature);   \
        rp_gate_enter();                                                                                               \
        rp_client_abort(MPI_ERR_UNSUPPORTED_OPERATION, true);                                                          \
    }

#endif
