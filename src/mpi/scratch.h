/* Memory for the length of one operation. Some is kept for the next, because malloc would give it back to the kernel,
 * and fresh pages cost more than most operations. */
#ifndef RP_MPI_SCRATCH_H
#define RP_MPI_SCRATCH_H

#include "util/list.h"

/* Adds a block to the list. It is aligned to a cache line. */
void *rp_scratch_take(rp_list *blocks, size_t size);
void rp_scratch_give_back(rp_list *blocks);

#endif
