/* What Open MPI's library exports beside the functions. A program may hold its own copy of any of these objects,
 * and then that copy's address is the handle; so they are only ever reached through the dynamic linker. */
#include "bindings/support.h"

#define DEFINE(symbol, size, kind, id, fortran)                                                                        \
    FACE_EXPORT unsigned symbol[(size) / sizeof(unsigned)] __attribute__((aligned(16))) = {id};
FACE_SYMBOLS(DEFINE)

static const struct {
    void *address;
    rp_kind kind;
    int id, fortran;
} symbols[] = {
#define DESCRIBE(symbol, size, kind, id, fortran) {symbol, kind, id, fortran},
    FACE_SYMBOLS(DESCRIBE)};

void *face_predefined[FACE_PREDEFINED_IDS];

__attribute__((constructor)) static void index_symbols(void)
{
    /* Backwards, so that the first of two names for an object is the one handed out. */
    for (size_t i = RP_LENGTH(symbols); i--;)
        if (symbols[i].id) face_predefined[symbols[i].id] = symbols[i].address;
}

int face_to_fortran(uintptr_t id)
{
    for (size_t i = 0; id < FACE_PREDEFINED_IDS && i < RP_LENGTH(symbols); i++)
        if (symbols[i].id == (int)id && symbols[i].fortran >= 0) return symbols[i].fortran;
    return id ? (int)id : -1;
}

int face_from_fortran(int number, rp_kind kind)
{
    for (size_t i = 0; number >= 0 && number < FACE_PREDEFINED_IDS && i < RP_LENGTH(symbols); i++)
        if (symbols[i].kind == kind && symbols[i].fortran == number) return symbols[i].id;
    return number;
}

/* The predefined attribute callbacks are real functions here. */
#define CALLBACKS(prefix)                                                                                              \
    FACE_EXPORT int prefix##NULL_COPY_FN(void *handle, int key, void *extra, void *value, void **copy, int *copied)    \
    {                                                                                                                  \
        (void)handle, (void)key, (void)extra, (void)value, (void)copy;                                                 \
        return SET(copied, false);                                                                                     \
    }                                                                                                                  \
    FACE_EXPORT int prefix##DUP_FN(void *handle, int key, void *extra, void *value, void **copy, int *copied)          \
    {                                                                                                                  \
        (void)handle, (void)key, (void)extra;                                                                          \
        return THEN(SET(copy, value), SET(copied, true));                                                              \
    }                                                                                                                  \
    FACE_EXPORT int prefix##NULL_DELETE_FN(void *handle, int key, void *value, void *extra)                            \
    {                                                                                                                  \
        (void)handle, (void)key, (void)value, (void)extra;                                                             \
        return RP_SUCCESS;                                                                                             \
    }

CALLBACKS(OMPI_C_MPI_)
CALLBACKS(OMPI_C_MPI_COMM_)
CALLBACKS(OMPI_C_MPI_TYPE_)
CALLBACKS(OMPI_C_MPI_WIN_)
