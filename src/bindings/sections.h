/* Buffers as our mpi_f08 and MPICH's pass them: gfortran's descriptors of arrays, which need not be contiguous. */
#ifndef RP_BINDINGS_SECTIONS_H
#define RP_BINDINGS_SECTIONS_H

#include "bindings/fortran.h"

typedef struct {
    char *base;
    size_t offset, element_size;
    int version;
    signed char rank, type;
    short attribute;
    ptrdiff_t span; /* the unit of the strides */
    struct {
        ptrdiff_t stride, first, last;
    } axes[];
} fortran_array;

/* What a C function gets for an array. If that has gaps, it is a copy or comes with another datatype. */
typedef struct {
    void *address;
    const fortran_array *array;
    rp_datatype *layout; /* or NULL */
    bool copied, written;
} fortran_section;

/* For the length of a call. A copy is written back at the end if `written`. */
fortran_section fortran_section_copy(const fortran_array *array, bool written);

/* For an operation that outlasts its call. Replaces the count and datatype if it must and can. */
fortran_section fortran_section_lend(const fortran_array *array, MPI_Count *count, MPI_Datatype *type);

void fortran_section_end(fortran_section *section);
#define FORTRAN_SECTION __attribute__((cleanup(fortran_section_end))) fortran_section

#endif
