/* Reading and writing pieces of a file. A move leaves the gate meanwhile, so a slow disk holds up no checkpoint. */
#ifndef RP_MPI_IO_POSIX_H
#define RP_MPI_IO_POSIX_H

#include "mpi/io/view.h"

/* The error for errno. */
int rp_io_error(const char *action, const char *name);

typedef struct {
    int fd;
    char *name;
} rp_descriptor;

/* An NFS client writes whole cached pages back, over the bytes that other hosts have written to them. So a descriptor
 * that can write to NFS uses direct I/O, which needs no alignment there, and no lock that a dead host could keep. This
 * call chooses the mode for the file system that `file` is on now. */
int rp_io_choose_cache_mode(rp_descriptor file);

/* Makes this process's writes durable, and those that other hosts have synchronized visible. */
int rp_io_sync(rp_descriptor file);

int rp_io_size(rp_descriptor file, int64_t *size);

/* The bytes follow each other in memory. What lies beyond the end of the file reads as zeros. */
int rp_io_move(rp_descriptor file, rp_pieces pieces, char *bytes, bool writing);

/* Cuts the pieces off at the first byte that the file does not have, and gives their size. */
int64_t rp_pieces_clip(rp_pieces *pieces, int64_t file_size);

#endif
