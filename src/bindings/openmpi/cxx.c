/* What Open MPI 4's libmpi_cxx imports beside MPI's functions. Its mpicxx links every program to that library. */
#include "bindings/cxx.h"

#include <dlfcn.h>

FACE_UNSUPPORTED_CXX(ompi_op_set_cxx_callback, "MPI::Op::Init")
FACE_UNSUPPORTED_CXX(ompi_attr_create_keyval, "Create_keyval")
FACE_UNSUPPORTED_CXX(ompi_errhandler_create, "Create_errhandler")
FACE_UNSUPPORTED_CXX(ompi_errhandler_invoke, "error handling inside callbacks")

/* A table of internal error codes, which is not read while it has no entries. */
FACE_EXPORT int ompi_errcode_intern_lastused;
FACE_EXPORT void *ompi_errcodes_intern[15];

/* An empty circular list. MPI::Register_datarep appends to it, and then calls MPI_Register_datarep. */
FACE_EXPORT struct {
    void *header[2];
    struct {
        void *header[2], *next, *previous, *flags;
    } sentinel;
    size_t length;
} ompi_registered_datareps = {
    .sentinel = {.next = &ompi_registered_datareps.sentinel, .previous = &ompi_registered_datareps.sentinel}};

/* A predefined handle like those of symbols.c. MPI::Init stores callbacks further on in it, which we do not read. */
FACE_EXPORT unsigned ompi_mpi_errors_throw_exceptions[1024 / sizeof(unsigned)]
    __attribute__((aligned(16))) = {FACE_ID_ERRORS_THROW_EXCEPTIONS};

/* A handler runs outside the gate, as the last action of an MPI function, so an exception may unwind through it. */
static void throw_exception(void *handle, int *code, ...)
{
    (void)handle;
    void *bindings = dlopen("libmpi_cxx.so.40", RTLD_LAZY | RTLD_NOLOAD);
    void (*thrower)(int *code) = dlsym(bindings ? bindings : RTLD_DEFAULT, "ompi_mpi_cxx_throw_exception");
    if (!thrower) rp_die("rank %d: MPI::ERRORS_THROW_EXCEPTIONS needs libmpi_cxx.so.40", rp_client_rank());
    thrower(code);
}

__attribute__((constructor)) static void predefine_handler(void)
{
    static rp_errhandler handler = {.function = throw_exception, .language = RP_C};
    rp_object_predefine(&handler.object, RP_KIND_ERRHANDLER, FACE_ID_ERRORS_THROW_EXCEPTIONS);
    face_predefined[FACE_ID_ERRORS_THROW_EXCEPTIONS] = ompi_mpi_errors_throw_exceptions;
}
