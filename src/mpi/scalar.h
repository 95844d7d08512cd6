/* The C type behind each entry of scalars.def, as rp_scalar_NAME. */
#ifndef RP_MPI_SCALAR_H
#define RP_MPI_SCALAR_H

#include <stdint.h>

typedef __int128 rp_int128;
#if defined(__x86_64__)
typedef __float128 rp_quad;
typedef _Complex float __attribute__((mode(TC))) rp_quad_complex;
#else
typedef long double rp_quad;
typedef long double _Complex rp_quad_complex;
#endif

#define RP_PAIR(value_type, index_type)                                                                                \
    struct {                                                                                                           \
        value_type value;                                                                                              \
        index_type index;                                                                                              \
    }

#define RP_SCALAR(name, type, family) typedef type rp_scalar_##name;
#include "mpi/scalars.def"
#undef RP_SCALAR

#endif
