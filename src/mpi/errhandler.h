/* Error handlers. */
#ifndef RP_MPI_ERRHANDLER_H
#define RP_MPI_ERRHANDLER_H

#include "mpi/face.h"
#include "mpi/object.h"

typedef void rp_errhandler_function(void *handle, int *code, ...);

typedef struct rp_errhandler {
    rp_object object;
    rp_kind serves; /* RP_KIND_NONE: any kind */
    rp_errhandler_function *function;
    rp_language language;
} rp_errhandler;

extern rp_errhandler rp_errors_are_fatal, rp_errors_return;

int rp_errhandler_create(rp_kind serves, rp_errhandler_function *function, rp_errhandler **handler);
int rp_errhandler_release(rp_errhandler *handler);

/* Puts `handler` in an object's slot, if it is made for that kind of object. */
int rp_errhandler_install(rp_errhandler **slot, rp_kind kind, rp_errhandler *handler);
int rp_errhandler_get(rp_errhandler *installed, rp_errhandler **handler);

/* Reports `code` for `object`, from inside the gate. The fatal handlers end the job. */
int rp_errhandler_call(const rp_errhandler *handler, const rp_object *object, int code);

#endif
