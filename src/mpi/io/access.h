/* All the ways to read and write a file. Each does its work within the call that starts it. */
#ifndef RP_MPI_IO_ACCESS_H
#define RP_MPI_IO_ACCESS_H

#include "mpi/io/file.h"

/* To be or-ed. Without one of the last three, an access is at the rank's own pointer. */
enum { RP_IO_READ = 0, RP_IO_WRITE = 1, RP_IO_ALL = 2, RP_IO_AT = 4, RP_IO_SHARED = 8, RP_IO_ORDERED = 16 };

/* `status` may be NULL. */
int rp_file_access(rp_file *file, int how, int64_t position, rp_data data, rp_status *status);

/* It must not wait for other ranks, so it is never collective. */
int rp_file_start(rp_file *file, int how, int64_t position, rp_data data, rp_request **request);

int rp_file_begin(rp_file *file, int how, int64_t position, rp_data data);
int rp_file_end(rp_file *file, rp_status *status);

#endif
