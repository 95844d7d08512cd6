#include "mpi/errhandler.h"

#include "mpi/error.h"
#include "mpi/face.h"
#include "runtime/client.h"
#include "runtime/gate.h"
#include "util/memory.h"

rp_errhandler rp_errors_are_fatal, rp_errors_return;
static rp_errhandler errors_abort;

__attribute__((constructor)) static void predefine(void)
{
    rp_object_predefine(&rp_errors_are_fatal.object, RP_KIND_ERRHANDLER, RP_ID_ERRORS_ARE_FATAL);
    rp_object_predefine(&errors_abort.object, RP_KIND_ERRHANDLER, RP_ID_ERRORS_ABORT);
    rp_object_predefine(&rp_errors_return.object, RP_KIND_ERRHANDLER, RP_ID_ERRORS_RETURN);
}

int rp_errhandler_create(rp_kind serves, rp_errhandler_function *function, rp_errhandler **handler)
{
    *handler = RP_NEW(rp_errhandler);
    **handler = (rp_errhandler){.serves = serves, .function = function, rp_face_language()};
    rp_object_register(&(*handler)->object, RP_KIND_ERRHANDLER);
    return RP_SUCCESS;
}

int rp_errhandler_release(rp_errhandler *handler)
{
    if (rp_unreference(&handler->object)) free(handler);
    return RP_SUCCESS;
}

int rp_errhandler_install(rp_errhandler **slot, rp_kind kind, rp_errhandler *handler)
{
    if (handler->serves && handler->serves != kind)
        return rp_error(RP_ERR_ERRHANDLER, "the error handler was made for another kind of object");
    rp_errhandler *old = *slot;
    *slot = rp_retain(handler);
    return rp_errhandler_release(old);
}

int rp_errhandler_get(rp_errhandler *installed, rp_errhandler **handler)
{
    *handler = rp_retain(installed);
    return RP_SUCCESS;
}

int rp_errhandler_call(const rp_errhandler *handler, const rp_object *object, int code)
{
    int their_code = rp_face_constant(RP_GROUP_ERROR, code);
    if (handler->function) {
        rp_errhandler_function *function = handler->function;
        uintptr_t handle = rp_face_handle(object->id, handler->language);
        rp_gate_leave();
        function(&handle, &their_code);
        rp_gate_enter();
    } else if (handler != &rp_errors_return) {
        char text[sizeof(rp_why)] = "an error code that MPI does not know";
        int length;
        rp_error_string(code, text, sizeof text, &length);
        rp_say("rank %d: %s", rp_client_rank(), text);
        rp_client_abort(their_code, true);
    }
    return RP_SUCCESS;
}
