/* Writes the batches of a pack in the background, so that reading memory need not wait for the disk. All calls but
 * the first and last may come from any thread. */
#ifndef RP_CR_SPOOL_H
#define RP_CR_SPOOL_H

#include "util/status.h"

#include <stddef.h>
#include <sys/types.h>

typedef struct rp_spool rp_spool;

/* Appends to `fd`. It starts with enough buffers for that many threads to fill one each. NULL if it cannot start. */
rp_spool *rp_spool_open(int fd, int fillers);

/* Lets that many more bytes wait in memory. */
void rp_spool_widen(rp_spool *spool, size_t size);

/* Waits for an empty rp_pack_buffer. Returns NULL once a write has failed. */
char *rp_spool_take(rp_spool *spool);

/* Takes the buffer back, and returns where in the file its bytes go. */
off_t rp_spool_put(rp_spool *spool, char *buffer, size_t size);

/* Waits for the writes, and frees the spool. Returns 0, or the errno of the first that failed. */
int rp_spool_close(rp_spool *spool);

#endif
