/* Long messages: the sender exposes its buffer, and the receiver reads it, over all of the pair's lanes at once. Reads
 * are used, and not writes, because one that fails can land nothing later. */
#ifndef RP_TRANSPORT_VERBS_RDMA_H
#define RP_TRANSPORT_VERBS_RDMA_H

#include "transport/verbs/pair.h"

/* For a pair's link. */
rp_pin *rp_rdma_expose(rp_link *link, const void *memory, size_t size, rp_window *window);

/* `poll` is called while the reads are under way. */
rp_copied rp_rdma_read(rp_pair *pair, void *local, const rp_window *window, uint64_t offset, size_t size,
                       bool (*poll)(void));

/* At detach: forgets the pins that were not released. */
void rp_rdma_close(void);

#endif
