/* Which processors each of this host's ranks runs on. Only those that the daemon was given are used. */
#ifndef RP_RUNTIME_NODE_BINDING_H
#define RP_RUNTIME_NODE_BINDING_H

#include "util/status.h"

#include <stdbool.h>
#include <sys/types.h>

int rp_binding_open(rp_why *why);
int rp_binding_cores(void);
int rp_binding_threads(void);

/* Finds the device for --map-by dist, if that is the launcher's policy. */
int rp_binding_aim(rp_why *why);

/* Works out the processors for the ranks of rp_node, by the launcher's policy. */
void rp_binding_plan(void);

/* Binds one thread; 0 is the caller. Where the system refuses, the thread runs unbound. */
void rp_binding_apply(int seat, pid_t thread);

/* Binds the caller to a rank's processors and those that no rank has, so that it slows all ranks down alike. */
void rp_binding_accompany(int seat);

/* The RDMA devices that are local to some of the rank's processors, separated by commas, to be freed. */
char *rp_binding_nearest_devices(int seat);

/* Tells the launcher where a rank runs, if the user asked. */
void rp_binding_report(int seat);

#endif
