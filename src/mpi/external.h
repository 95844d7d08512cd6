/* The standard's portable representation, "external32": big-endian numbers of fixed sizes. */
#ifndef RP_MPI_EXTERNAL_H
#define RP_MPI_EXTERNAL_H

#include "mpi/datatype.h"

/* The bytes of one element. */
int64_t rp_external_size(const rp_datatype *type);

void rp_external_convert(rp_data data, char *external, bool packing);

int rp_external_check_name(const char *representation);

/* MPI_Pack_external and MPI_Unpack_external. */
int rp_external_pack_at(const char *representation, rp_data data, const void *packed, int64_t room, int64_t *position,
                        bool packing);

#endif
