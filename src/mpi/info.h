/* Info objects: keys and values in the order they were first set. */
#ifndef RP_MPI_INFO_H
#define RP_MPI_INFO_H

#include "mpi/object.h"

typedef struct {
    char *key, *value;
} rp_info_pair;

typedef struct {
    rp_object object;
    rp_info_pair *pairs;
    int count;
} rp_info;

extern rp_info rp_info_env;

/* The value, or NULL. `info` may be NULL. */
const char *rp_info_value(const rp_info *info, const char *key);

/* Sets a value of our own. */
void rp_info_put(rp_info *info, const char *key, const char *value);

/* Keeps those of the `given` hints that `known` has: lines of "key=default", or of a key alone. *hints may start as
 * NULL. */
int rp_hints_set(rp_info **hints, const rp_info *given, const char *known);

/* A new object with those and the defaults. */
int rp_hints_get(const rp_info *hints, const char *known, rp_info **all);

#define RP_MEMORY_KINDS "mpi_memory_alloc_kinds=mpi,system\n"

/* NULL is copied as an empty object. */
int rp_info_dup(const rp_info *info, rp_info **copy);
int rp_info_free(rp_info *info); /* takes NULL */

/* `key_room` and `value_room` are the face's limits, the NUL included. */
int rp_info_set(rp_info *info, const char *key, const char *value, int key_room, int value_room);
int rp_info_delete(rp_info *info, const char *key);
int rp_info_get_string(const rp_info *info, const char *key, int *room, char *value, int *found);
int rp_info_get(const rp_info *info, const char *key, int length, char *value, int *found);
int rp_info_get_length(const rp_info *info, const char *key, int *length, int *found);
int rp_info_get_key(const rp_info *info, int index, char *key);

#endif
