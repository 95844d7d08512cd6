/* What the commands that speak to a running launcher have in common. */
#ifndef RP_TOOLS_CKPT_REQUEST_H
#define RP_TOOLS_CKPT_REQUEST_H

#include "util/json.h"

#include <sys/types.h>

/* The PID that an option gave, or else the one word that is left of the command line. Otherwise ends the process. */
pid_t rp_pid_argument(const char *option, char *const *rest);

/* Sends a request, whose reference it takes over, and returns the launcher's "done" message, or NULL.
 * `progress` gets each step on the way, and may be NULL. */
rp_json *rp_ask_launcher(pid_t pid, rp_json *request, void (*progress)(int step), rp_why *why);

#endif
