/* The node daemon's life: it greets the launcher, and does as it is told until the job ends. */
#ifndef RP_RUNTIME_NODE_SERVE_H
#define RP_RUNTIME_NODE_SERVE_H

#include <stdbool.h>
#include <sys/types.h>

/* `fd` is a socket to the launcher. A job that can be checkpointed is served from inside a sandbox. */
_Noreturn void rp_node_serve(int fd, bool checkpointable, gid_t group);

#endif
