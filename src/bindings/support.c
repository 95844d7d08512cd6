#include "bindings/support.h"

#include "mpi/face.h"

#include <inttypes.h>

_Thread_local rp_language face_language;
const bool rp_face_is_lenient = FACE_IS_LENIENT;

rp_language rp_face_language(void)
{
    rp_language language = face_language;
    face_language = RP_C;
    return language;
}

uintptr_t rp_face_handle(int id, rp_language language)
{
    return language == RP_C ? face_handle(id) : (uintptr_t)face_to_fortran(id);
}
void rp_face_store_type(void *variable, int id) { *(MPI_Datatype *)variable = (MPI_Datatype)face_handle(id); }
void rp_face_status_out(const rp_status *from, rp_their_status *to) { face_status_out(from, (MPI_Status *)to); }
void rp_face_status_in(const rp_their_status *from, rp_status *to) { *to = face_status_in((const MPI_Status *)from); }
int rp_face_error_in(int code) { return face_error_in(code); }

int face_detach_buffer(rp_buffer **slot, void **address, int64_t *size)
{
    RP_TRY(rp_buffer_detach(slot, address, size));
    if (*address == RP_BUFFER_AUTOMATIC) *address = MPI_BUFFER_AUTOMATIC;
    return RP_SUCCESS;
}

int rp_face_constant(rp_constant_group group, int value)
{
#define TRANSLATE(upper, lower)                                                                                        \
    if (group == RP_GROUP_##upper) return face_##lower##_out(value);
    FACE_GROUPS(TRANSLATE)
    return value;
}

int face_null(const char *name) { return rp_error(RP_ERR_ARG, "the argument %s is a null pointer", name); }

int face_negative(const char *name, int64_t value)
{
    return rp_error(RP_ERR_COUNT, "the argument %s is %" PRId64 ", but must not be negative", name, value);
}

int face_bad(int class, const char *name, const char *type)
{
    if (class == RP_ERR_COMM && (!rp_engine.running || rp_world.finalized)) RP_TRY(rp_world_check());
    return rp_error(class, "the argument %s is null, freed or not an %s", name, type);
}

int face_bad_element(int class, const char *name, int64_t index, const char *type)
{
    RP_AUTO char *element = rp_format("%s[%" PRId64 "]", name, index);
    return face_bad(class, element, type);
}

int face_unsupported(void) { return rp_error(RP_ERR_UNSUPPORTED_OPERATION, "Reprise does not have this extension"); }

static void raise_for(uintptr_t culprit, int code)
{
    const rp_win *window = rp_object_find(culprit, RP_KIND_WIN);
    const rp_session *session = rp_object_find(culprit, RP_KIND_SESSION);
    const rp_errhandler *handler = rp_object_find(culprit, RP_KIND_ERRHANDLER);
    rp_file *file = rp_object_find(culprit, RP_KIND_FILE);
    if (file || culprit == RP_ID_FILE_NULL) {
        rp_comm_forget_blame();
        rp_errhandler_call(*rp_file_handler(file), file ? &file->object : &(rp_object){.id = RP_ID_FILE_NULL}, code);
    } else if (window && !rp_comm_is_blamed()) rp_errhandler_call(window->errhandler, &window->holder.object, code);
    else if (session) rp_errhandler_call(session->errhandler, &session->object, code);
    else if (handler)
        rp_errhandler_call(
            handler, &(rp_object){.id = handler->serves == RP_KIND_SESSION ? RP_ID_SESSION_NULL : RP_ID_COMM_NULL},
            code);
    else rp_comm_raise(rp_object_find(culprit, RP_KIND_COMM), code);
}

int face_raise(int code, const char *function, uintptr_t culprit, bool outside_gate)
{
    face_language = RP_C;
    if (outside_gate) rp_gate_enter();
    rp_error_attribute(code, function);
    raise_for(culprit, code);
    if (outside_gate) rp_gate_leave();
    return face_error_out(code);
}

int face_tool_result(int code) { return face_error_out(code == RP_ERR_ARG ? RP_T_ERR_INVALID : code); }
