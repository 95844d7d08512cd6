/* Buffered sends. An attached buffer only sets how much may be pending: the copies live on the heap, where they
 * cannot fragment it. A send uses that of its communicator, or else its session's, or else the process's. */
#ifndef RP_MPI_BUFFERED_H
#define RP_MPI_BUFFERED_H

#include "mpi/request.h"

typedef struct rp_buffer rp_buffer;

extern rp_buffer *rp_process_buffer;

#define RP_BUFFER_AUTOMATIC ((void *)2)

/* Each takes the place where one is attached, which holds NULL while there is none. */
int rp_buffer_attach(rp_buffer **slot, void *address, int64_t size);
int rp_buffer_detach(rp_buffer **slot, void **address, int64_t *size);
int rp_buffer_flush(rp_buffer *const *slot, rp_form form);

/* Detaches it if there is one, which waits for its sends. */
void rp_buffer_drop(rp_buffer **slot);

/* Sends a copy of an addressed request's data. */
int rp_buffered_send(const rp_request *send);

#endif
