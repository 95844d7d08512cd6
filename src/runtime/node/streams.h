/* The ranks' standard streams. All are pipes to this daemon, so that a restart can put new ones in their place.
 * Output goes to the launcher in whole lines where it can. Rank 0 gets the launcher's input, and the others none. */
#ifndef RP_RUNTIME_NODE_STREAMS_H
#define RP_RUNTIME_NODE_STREAMS_H

#include "runtime/node/node.h"

/* Makes a rank's pipes, and gives the rank's ends of them (or -1), which the caller closes once they are passed on. */
int rp_streams_open(rp_rank *rank, int ends[3], rp_why *why);

/* The rank has left this host. */
void rp_streams_close(rp_rank *rank);

void rp_streams_inodes(const rp_rank *rank, uint64_t inodes[3]);

/* Passes on all that has been written so far, unfinished lines too. */
void rp_streams_flush(const rp_rank *rank);

/* The launcher has more output than it can write, or no longer has. */
void rp_streams_throttle(bool throttled);

/* Our own channel to the launcher has room again. */
void rp_streams_reconsider(void);

/* More input for rank 0, or its end if `size` is 0. The launcher is told when it may send more. */
void rp_streams_feed(const void *bytes, size_t size);

/* A copy of the input that rank 0 has not read, to be freed. The rank must be frozen. */
char *rp_streams_unread(size_t *size, rp_why *why);

#endif
