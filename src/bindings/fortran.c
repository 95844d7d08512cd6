#include "bindings/fortran.h"

static size_t trimmed(const char **text, size_t length, bool trim_start)
{
    while (length && (*text)[length - 1] == ' ') length--;
    while (trim_start && length && **text == ' ') ++*text, length--;
    return length;
}

char *fortran_string(const char *text, size_t length, bool trim_start)
{
    length = trimmed(&text, length, trim_start);
    return rp_format("%.*s", (int)length, text);
}

char *fortran_room(const char *text, size_t length)
{
    return memcpy(rp_zalloc(length + RP_MAX_LIBRARY_VERSION_STRING, 1), text, length);
}

void fortran_pad(char *text, size_t length, const char *from)
{
    size_t kept = strnlen(from, length);
    memset(mempcpy(text, from, kept), ' ', length - kept);
}

static int count_strings(const char *text, size_t length, size_t step)
{
    int count = 0;
    while (trimmed(&(const char *){text + count * step * length}, length, false)) count++;
    return count;
}

static size_t list_size(size_t count, size_t length)
{
    return (count + 1 + count * (length / sizeof(char *) + 1)) * sizeof(char *);
}

static char **fill_list(char **list, const char *text, size_t length, int count, size_t step)
{
    char *letters = (char *)(list + count + 1);
    for (int i = 0; i < count; i++) {
        const char *start = text + i * step * length;
        size_t kept = trimmed(&start, length, true);
        list[i] = memcpy(letters + i * (length + 1), start, kept);
    }
    return list;
}

char **fortran_strings(const char *text, size_t length, int count, size_t step)
{
    if (count < 0) count = count_strings(text, length, step);
    return fill_list(rp_zalloc(list_size(count, length), 1), text, length, count, step);
}

char ***fortran_rows(const char *text, size_t length, int rows)
{
    size_t size = rows * sizeof(char **);
    for (int row = 0; row < rows; row++) size += list_size(count_strings(text + row * length, length, rows), length);
    char ***lists = rp_zalloc(size, 1), *next = (char *)(lists + rows);
    for (int row = 0; row < rows; row++) {
        int count = count_strings(text + row * length, length, rows);
        lists[row] = fill_list((char **)(void *)next, text + row * length, length, count, rows);
        next += list_size(count, length);
    }
    return lists;
}

/* The procedures that C does not have. */

#define ANY __attribute__((unused)) void *

#define CALLBACKS(prefix, type)                                                                                        \
    FACE_EXPORT void prefix##null_copy_fn_(ANY handle, ANY key, ANY extra, ANY value, ANY copy, int *copied,           \
                                           int *error)                                                                 \
    {                                                                                                                  \
        *copied = *error = 0;                                                                                          \
    }                                                                                                                  \
    FACE_EXPORT void prefix##dup_fn_(ANY handle, ANY key, ANY extra, void *value, void *copy, int *copied, int *error) \
    {                                                                                                                  \
        memcpy(copy, value, sizeof(type));                                                                             \
        *error = SET(copied, true);                                                                                    \
    }                                                                                                                  \
    FACE_EXPORT void prefix##null_delete_fn_(ANY handle, ANY key, ANY value, ANY extra, int *error) { *error = 0; }

CALLBACKS(mpi_, int)
CALLBACKS(mpi_comm_, MPI_Aint)
CALLBACKS(mpi_type_, MPI_Aint)
CALLBACKS(mpi_win_, MPI_Aint)

#define ALIASES(prefix)                                                                                                \
    FORTRAN_CALLBACK_ALIAS(prefix##_null_copy_fn)                                                                      \
    FORTRAN_CALLBACK_ALIAS(prefix##_dup_fn) FORTRAN_CALLBACK_ALIAS(prefix##_null_delete_fn)

ALIASES(mpi_comm)
ALIASES(mpi_type)
ALIASES(mpi_win)

FACE_EXPORT void mpi_conversion_fn_null_(void) {}
FORTRAN_CALLBACK_ALIAS(mpi_conversion_fn_null)
FACE_EXPORT void mpi_f_sync_reg_(ANY buffer) {}

/* For the modules, which have no code of their own. */
#define COMPARISONS(name)                                                                                              \
    FACE_EXPORT int mpi_##name##_eq_(const int *a, const int *b) { return *a == *b; }                                  \
    FACE_EXPORT int mpi_##name##_ne_(const int *a, const int *b) { return *a != *b; }

FORTRAN_HANDLES(COMPARISONS)

#define SIZEOF(name, bytes)                                                                                            \
    FACE_EXPORT void mpi_sizeof_##name##_(ANY value, int *size, int *error)                                            \
    {                                                                                                                  \
        *size = (bytes);                                                                                               \
        if (error) *error = RP_SUCCESS;                                                                                \
    }

SIZEOF(integer1, 1)
SIZEOF(integer2, 2)
SIZEOF(integer4, 4)
SIZEOF(integer8, 8)
SIZEOF(real4, 4)
SIZEOF(real8, 8)
SIZEOF(real16, 16)
SIZEOF(complex4, 8)
SIZEOF(complex8, 16)
SIZEOF(complex16, 32)
SIZEOF(logical4, 4)
SIZEOF(character1, 1)
