/* The table that gives every MPI object a number. Each face makes its handles from these numbers, so a stale or
 * made-up handle is found out without following it. Predefined objects have the standard ABI's numbers. */
#ifndef RP_MPI_OBJECT_H
#define RP_MPI_OBJECT_H

#include "mpi/constants.h"
#include "util/status.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    RP_KIND_NONE,
    RP_KIND_COMM,
    RP_KIND_DATATYPE,
    RP_KIND_ERRHANDLER,
    RP_KIND_FILE,
    RP_KIND_GROUP,
    RP_KIND_INFO,
    RP_KIND_KEYVAL,
    RP_KIND_MESSAGE,
    RP_KIND_OP,
    RP_KIND_REQUEST,
    RP_KIND_SESSION,
    RP_KIND_WIN,
} rp_kind;

enum { RP_FIRST_DYNAMIC_ID = 4096 };

/* The first member of every object. */
typedef struct {
    rp_kind kind;
    int id;
    int references; /* the program's handles and the library's own uses */
    int handles;    /* the program's alone */
} rp_object;

extern struct rp_objects {
    rp_object **_Atomic table;
    _Atomic size_t count;
} rp_objects;

/* Returns NULL unless `id` names a live object of that kind. Safe outside the gate. */
RP_INLINE void *rp_object_find(uintptr_t id, rp_kind kind)
{
    if (id >= atomic_load_explicit(&rp_objects.count, memory_order_acquire)) return NULL;
    rp_object *object = atomic_load_explicit(&rp_objects.table, memory_order_acquire)[id];
    return object && object->kind == kind ? object : NULL;
}

/* Both give the object one reference. */
void rp_object_predefine(rp_object *object, rp_kind kind, int id);
void rp_object_register(rp_object *object, rp_kind kind);

void rp_object_unregister(rp_object *object);

/* Makes a predefined handle invalid. */
void rp_object_withdraw(int id);

static inline bool rp_is_predefined(const void *object)
{
    return ((const rp_object *)object)->id < RP_FIRST_DYNAMIC_ID;
}

/* Adds a reference and returns the object. */
RP_INLINE void *rp_retain(void *object)
{
    ((rp_object *)object)->references++;
    return object;
}

/* Drops a reference. True means it was the last: the object has left the table, and the caller destroys it. */
RP_INLINE bool rp_unreference(rp_object *object)
{
    if (--object->references || rp_is_predefined(object)) return false;
    rp_object_unregister(object);
    return true;
}

/* An array of integers of either width, as the plain and the large-count forms of a function pass them. */
typedef struct {
    const void *values;
    bool wide;
} rp_ints;

RP_INLINE int64_t rp_ints_at(rp_ints ints, int64_t index)
{
    return ints.wide ? ((const int64_t *)ints.values)[index] : ((const int *)ints.values)[index];
}

#endif
