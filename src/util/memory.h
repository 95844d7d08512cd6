/* Allocation that ends the process when memory runs out, growing arrays, and scope-bound cleanup. */
#ifndef RP_UTIL_MEMORY_H
#define RP_UTIL_MEMORY_H

#include "util/status.h"

#include <stddef.h>
#include <stdlib.h>

#define RP_LENGTH(array) (sizeof(array) / sizeof(__typeof__(*(array))))
#define RP_MIN(a, b) ((a) < (b) ? (a) : (b))
#define RP_MAX(a, b) ((a) > (b) ? (a) : (b))
#define RP_CONTAINER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* None of these returns NULL. The caller frees the result. */
void *rp_alloc(size_t size) __attribute__((returns_nonnull)); /* not cleared */
void *rp_zalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *rp_resize(void *memory, size_t size) __attribute__((returns_nonnull));
void *rp_memdup(const void *memory, size_t size) __attribute__((returns_nonnull));
char *rp_strdup(const char *text) __attribute__((returns_nonnull));
RP_PRINTF(1) char *rp_format(const char *format, ...) __attribute__((returns_nonnull));

#define RP_NEW(type) ((type *)rp_zalloc(1, sizeof(type)))

/* Makes room for element `count` of an array that only this function has ever sized. */
void *rp_grow(void *array, size_t count, size_t size) __attribute__((returns_nonnull));

/* Adds a value to an array that starts as NULL with count 0. */
#define RP_APPEND(array, count, ...)                                                                                   \
    ((array) = rp_grow(array, count, sizeof(__typeof__(*(array)))), (array)[count] = (__VA_ARGS__), (void)(count)++)

/* For qsort and bsearch, on ints or on structures that start with one. */
static inline int rp_compare_ints(const void *a, const void *b)
{
    return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

/* Frees a pointer variable at the end of its scope. */
#define RP_AUTO __attribute__((cleanup(rp_free_variable)))
static inline void rp_free_variable(void *variable) { free(*(void **)variable); }

#endif
