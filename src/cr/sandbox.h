/* The user, PID, IPC and mount namespaces in which CRIU works without root. The program keeps its user and group, sees
 * the same files, and has no capabilities. */
#ifndef RP_CR_SANDBOX_H
#define RP_CR_SANDBOX_H

#include "util/status.h"

#include <stdbool.h>
#include <sys/types.h>

/* A directory in memory that only this sandbox sees. Snapshots hold paths into it, so it never moves. */
#define RP_SANDBOX_HOME "/run/reprise"

/* Linux does not go back to lower PIDs when they wrap around. */
enum { RP_FIRST_RANK_PID = 301 };

/* Returns in a new process, the first of the sandbox; when that ends, so does all else inside. The calling process
 * closes `handed_over`, waits, and exits likewise. A failure may be returned in either. Inside, the user's group has
 * the number `group`, so that a snapshot outlasts a change of it. */
int rp_sandbox_enter(int handed_over, gid_t group, rp_why *why);

/* The next process will get the first free PID from `pid` on. */
int rp_sandbox_next_pid(pid_t pid, rp_why *why);

/* The bound on PIDs inside the sandbox, and outside. They differ from Linux 6.14 on. */
pid_t rp_sandbox_get_pid_max(void);
pid_t rp_sandbox_get_host_pid_max(void);

/* Whether a process or thread outside the sandbox has the ID `pid`. */
bool rp_sandbox_host_has_pid(pid_t pid);

/* The PID that one of our processes has outside the sandbox. */
pid_t rp_sandbox_outer_pid(pid_t pid);

/* Lets the next program that this process executes dump and restore, and nothing more. */
int rp_sandbox_empower(rp_why *why);

#endif
