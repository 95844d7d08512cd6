/* The MPI 5.0 standard ABI: a handle is the object's number. */
#ifndef RP_BINDINGS_STANDARD_FACE_H
#define RP_BINDINGS_STANDARD_FACE_H

#include "bindings/commons.h"
#include "bindings/standard/mpi.h"
#include "bindings/standard/values.h"

#include <stdbool.h>
#include <string.h>

#define FACE_NAME "MPI 5.0 standard ABI"
#define FACE_IS_STANDARD true
#define FACE_IS_LENIENT false

#define face_id(handle) ((uintptr_t)(handle))
static inline uintptr_t face_handle(int id) { return id; }

static inline int face_to_fortran(uintptr_t id) { return (int)id; }
#define face_from_fortran(number, kind) (number)

static inline void face_status_store(MPI_Status *status, bool cancelled, int64_t bytes)
{
    status->hidden[0] = cancelled;
    memcpy(&status->hidden[1], &bytes, sizeof bytes);
}

static inline void face_status_load(const MPI_Status *status, bool *cancelled, int64_t *bytes)
{
    *cancelled = status->hidden[0];
    memcpy(bytes, &status->hidden[1], sizeof *bytes);
}

#endif
