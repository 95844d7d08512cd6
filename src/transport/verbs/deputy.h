/* Posts work requests for threads that the kernel does not let do so.
 *
 * Soft-RoCE posts by writing to the device's file, which only a thread with the very credentials that opened it may do.
 * CRIU gives each restored thread a copy of its own. So a thread that was started by the opener does it for them.
 * Hardware needs no system call to post, and never comes here. */
#ifndef RP_TRANSPORT_VERBS_DEPUTY_H
#define RP_TRANSPORT_VERBS_DEPUTY_H

#include <infiniband/verbs.h>
#include <stdbool.h>

/* From the thread that opens the devices. */
void rp_deputy_start(void);
void rp_deputy_stop(void);

bool rp_deputy_exists(void);

/* As ibv_post_send. */
int rp_deputy_post(struct ibv_qp *queues, struct ibv_send_wr *request);

#endif
