#include "mpi/abi.h"

#include "mpi/error.h"

#include <string.h>

int rp_abi_info(rp_info **info)
{
    return rp_hints_get(NULL, "mpi_aint_size=8\nmpi_count_size=8\nmpi_offset_size=8", info);
}

#define HAS(type) "mpi_" #type "_supported=true\n"

int rp_abi_fortran_info(rp_info **info)
{
    return rp_hints_get(
        NULL,
        HAS(logical1) HAS(logical2) HAS(logical4) HAS(logical8) HAS(logical16) HAS(integer1) HAS(integer2) HAS(integer4)
            HAS(integer8) HAS(integer16) HAS(real4) HAS(real8) HAS(real16) HAS(complex8) HAS(complex16) HAS(complex32)
                HAS(double_complex) HAS(real2) HAS(
                    complex4) "mpi_logical_size=4\nmpi_integer_size=4\nmpi_real_size=4\nmpi_double_precision_size=8",
        info);
}

int rp_abi_fortran_booleans(int size, void *truth, void *falsehood, int *is_set)
{
    if (size < 1 || size > 16 || size & (size - 1)) return rp_error(RP_ERR_ARG, "no LOGICAL has %d bytes", size);
    memcpy(truth, &(__int128){1}, size);
    memset(falsehood, 0, size);
    *is_set = true;
    return RP_SUCCESS;
}
