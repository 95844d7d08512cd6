/* The socket on which a launcher takes requests from tools. It has no name that could be left behind or taken by
 * someone else: a tool reaches it through the launcher's entry in /proc. */
#ifndef RP_RUNTIME_DESK_H
#define RP_RUNTIME_DESK_H

#include "util/status.h"

#include <stdbool.h>
#include <sys/types.h>

/* Of the messages between tools and launchers. It outlasts releases, so that an upgrade strands no running job. */
enum { RP_DESK_VERSION = 1 };

/* Returns the listening socket. */
int rp_desk_open(rp_why *why);

/* Whether that process is a launcher of our own user. */
bool rp_desk_exists(pid_t pid);

/* Returns a socket connected to the launcher with that PID. */
int rp_desk_connect(pid_t pid, rp_why *why);

/* Whether the other end of a UNIX socket is our own user. Gives its PID if `pid` is not NULL. */
bool rp_peer_is_us(int socket, pid_t *pid);

#endif
