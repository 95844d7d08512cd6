/* Open MPI's ABI. A predefined handle is the address of an exported object, which here holds the object's number.
 * Any other handle is the number itself, made odd so that it is no such address. */
#ifndef RP_BINDINGS_OPENMPI_FACE_H
#define RP_BINDINGS_OPENMPI_FACE_H

#include "bindings/commons.h"
#include "bindings/openmpi/mpi.h"
#include "bindings/openmpi/values.h"
#include "mpi/object.h"

#define FACE_NAME "Open MPI ABI"
#define FACE_IS_STANDARD false
#define FACE_IS_LENIENT true

enum { FACE_PREDEFINED_IDS = 1024, FACE_LOWEST_ADDRESS = 1 << 16 };

extern void *face_predefined[FACE_PREDEFINED_IDS];

static inline uintptr_t face_id(const void *handle)
{
    uintptr_t value = (uintptr_t)handle;
    return value & 1 ? value >> 1 : value < FACE_LOWEST_ADDRESS ? 0 : *(const unsigned *)handle;
}

static inline uintptr_t face_handle(int id)
{
    return (unsigned)id < FACE_PREDEFINED_IDS ? (uintptr_t)face_predefined[id] : (uintptr_t)id << 1 | 1;
}

int face_to_fortran(uintptr_t id);
int face_from_fortran(int number, rp_kind kind);

static inline void face_status_store(MPI_Status *status, bool cancelled, int64_t bytes)
{
    status->cancelled = cancelled;
    status->bytes = bytes;
}

static inline void face_status_load(const MPI_Status *status, bool *cancelled, int64_t *bytes)
{
    *cancelled = status->cancelled;
    *bytes = status->bytes;
}

#endif
