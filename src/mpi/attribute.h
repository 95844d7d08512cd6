/* Attributes that the program caches on objects, and their keys. */
#ifndef RP_MPI_ATTRIBUTE_H
#define RP_MPI_ATTRIBUTE_H

#include "mpi/face.h"
#include "mpi/object.h"
#include "util/list.h"

/* In either, NULL does nothing. A copy function of 1 copies the value. */
typedef int rp_copy_function(uintptr_t handle, int key, void *extra, void *value, void *copy, int *copied);
typedef int rp_delete_function(uintptr_t handle, int key, void *value, void *extra);

/* The first member of an object that has attributes and a name. */
typedef struct {
    rp_object object;
    rp_list attributes;
    char *name; /* on the heap, or NULL */
} rp_holder;

int rp_keyval_create(rp_kind serves, rp_copy_function *copy, rp_delete_function *delete, void *extra, int *key);
int rp_keyval_free(rp_kind serves, int *key);

/* Fortran's values are integers in place of the pointers. */
int rp_attribute_set(rp_holder *holder, int key, void *value);
int rp_attribute_get(const rp_holder *holder, int key, void **value, int *found);

/* Answers for a predefined key: C gets the number's address, and Fortran its value. */
int rp_attribute_give(const int64_t *number, void **value, int *found);

int rp_attribute_delete(rp_holder *holder, int key);

int rp_attributes_copy(const rp_holder *from, rp_holder *to);

/* Deletes all attributes, newest first, and stops at a callback that fails. */
int rp_attributes_clear(rp_holder *holder);

int rp_name_set(rp_holder *holder, const char *name);
int rp_name_get(const rp_holder *holder, char *name, int room, int *length);

#endif
