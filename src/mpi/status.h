/* The status of an operation, apart from any ABI's layout. */
#ifndef RP_MPI_STATUS_H
#define RP_MPI_STATUS_H

#include "mpi/datatype.h"

typedef struct rp_status {
    int source, tag, error;
    bool cancelled;
    bool filled;     /* the program's copy is to be updated, */
    bool with_error; /* its MPI_ERROR too */
    int64_t bytes;
} rp_status;

/* Field by field, which is much faster here than building one and copying it. */
static inline void rp_status_set(rp_status *status, int source, int tag, int64_t bytes)
{
    status->source = source;
    status->tag = tag;
    status->error = RP_SUCCESS;
    status->cancelled = status->with_error = false;
    status->filled = true;
    status->bytes = bytes;
}

static inline rp_status rp_status_of(int source, int tag, int64_t bytes)
{
    rp_status status;
    rp_status_set(&status, source, tag, bytes);
    return status;
}

#define RP_STATUS_EMPTY rp_status_of(RP_ANY_SOURCE, RP_ANY_TAG, 0)
#define RP_STATUS_PROC_NULL rp_status_of(RP_PROC_NULL, RP_ANY_TAG, 0)

/* Both give RP_UNDEFINED unless the number is whole. */
static inline int64_t rp_status_count(const rp_status *status, const rp_datatype *type)
{
    if (!type->size) return status->bytes ? RP_UNDEFINED : 0;
    return status->bytes % type->size ? RP_UNDEFINED : status->bytes / type->size;
}

static inline int64_t rp_status_elements(const rp_status *status, const rp_datatype *type)
{
    int64_t elements = rp_datatype_elements_in(type, status->bytes);
    return elements < 0 ? RP_UNDEFINED : elements;
}

#endif
