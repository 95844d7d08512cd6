/* What the generated Fortran procedures are made of. They are written in C, with gfortran's conventions. */
#ifndef RP_BINDINGS_FORTRAN_H
#define RP_BINDINGS_FORTRAN_H

#include "bindings/support.h"

#define FORTRAN_ALIAS(name, of) FACE_EXPORT __typeof__(of)(name) __attribute__((weak, alias(#of)))

/* clang-format off */
#define FORTRAN_HANDLES(X) \
    X(comm) X(datatype) X(errhandler) X(file) X(group) X(info) X(message) X(op) X(request) X(session) X(win)
/* clang-format on */

/* Whether an argument is a special one. The face has one address for each, or two. */
#define FORTRAN_IS(argument, special) fortran_is(argument, (const void *[2]){FORTRAN_##special})

static inline bool fortran_is(const void *argument, const void *const *addresses)
{
    return argument == addresses[0] || (addresses[1] && argument == addresses[1]);
}

/* In a procedure with these arguments: whether this rank is the root. */
#define AT_ROOT fortran_is_root(*comm_, *root_)

static inline bool fortran_is_root(int comm, int root)
{
    const rp_comm *found = rp_object_find(face_from_fortran(comm, RP_KIND_COMM), RP_KIND_COMM);
    return found && found->rank == root;
}

/* The C constant that a special argument stands for, or else the argument. */
static inline void *fortran_buffer(const void *buffer)
{
    if (FORTRAN_IS(buffer, IN_PLACE)) return MPI_IN_PLACE;
    return FORTRAN_IS(buffer, BOTTOM)             ? MPI_BOTTOM
           : FORTRAN_IS(buffer, BUFFER_AUTOMATIC) ? MPI_BUFFER_AUTOMATIC
                                                  : (void *)buffer;
}

static inline MPI_Status *fortran_status(int *status)
{
    return FORTRAN_IS(status, STATUS_IGNORE) || FORTRAN_IS(status, STATUSES_IGNORE) ? MPI_STATUS_IGNORE
                                                                                    : (MPI_Status *)(void *)status;
}

static inline int *fortran_weights(int *weights)
{
    return FORTRAN_IS(weights, UNWEIGHTED)      ? MPI_UNWEIGHTED
           : FORTRAN_IS(weights, WEIGHTS_EMPTY) ? MPI_WEIGHTS_EMPTY
                                                : weights;
}

/* A C string without the blanks at its end, and perhaps at its start. To be freed. */
char *fortran_string(const char *text, size_t length, bool trim_start);

/* Room for any string that MPI returns, which until then holds the same as `text`. To be freed. */
char *fortran_room(const char *text, size_t length);
void fortran_pad(char *text, size_t length, const char *from);

/* A list that ends with NULL, of `count` strings that are `step` apart; or if `count` is negative, of those before the
 * first blank one. It is freed as one. */
char **fortran_strings(const char *text, size_t length, int count, size_t step);

/* One such list for each row of a matrix, likewise. */
char ***fortran_rows(const char *text, size_t length, int rows);

#endif
