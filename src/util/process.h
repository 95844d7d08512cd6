/* Starting processes, and finding them through /proc. */
#ifndef RP_UTIL_PROCESS_H
#define RP_UTIL_PROCESS_H

#include "util/status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { RP_SPAWN_FDS = 6 };

typedef struct {
    char *const *argv;        /* argv[0] is looked for on PATH, and then in the working directory */
    char *const *environment; /* NAME=VALUE settings on top of ours, ended by NULL; may be NULL */
    const char *directory;    /* may be NULL */
    int fd_count;
    int fds[RP_SPAWN_FDS];                   /* become 0, 1, 2 and so on; -1 is /dev/null. All others are closed. */
    int (*prepare)(void *context, rp_why *); /* runs in the child; may be NULL */
    void *context;
    bool shares_session; /* it gets only a process group of its own */
} rp_spawn_spec;

/* Starts a program in a session of its own. Returns its PID once it has been executed, or -1 with errno set. */
pid_t rp_spawn(const rp_spawn_spec *spec, rp_why *why);

/* From now on, programs start with this signal blocked and ignored. 0 is no signal. */
void rp_spawn_shun(int number);

/* A `prepare` for a child that is not to outlive us. */
int rp_die_with_parent(void *context, rp_why *why);

/* Waits for a child and returns its wait status. */
int rp_wait(pid_t child);

/* What a shell would make of a wait status. */
int rp_exit_status(int wait_status);

/* "exited with status 3" or "was killed by signal 9 (Killed)". The caller frees it. */
char *rp_describe_end(int wait_status);

/* Each list is ended by 0 and is to be freed. It is empty if the process is gone. */
pid_t *rp_threads_of(pid_t pid);
pid_t *rp_children_of(pid_t pid);

/* The contents of /proc/PID/NAME, to be freed, or NULL. */
char *rp_proc_read(pid_t pid, const char *name);

/* A descriptor of our own for one that another process has, or -1. */
int rp_descriptor_of(pid_t pid, int fd);

/* Copies between our memory and another process's. Returns whether all was copied. */
bool rp_process_copy(pid_t pid, bool writing, void *local, uint64_t remote, size_t size);

/* The state letter of ps, or 0 if there is no such thread. */
char rp_process_state(pid_t pid);

/* Kills and reaps our children, and so on down as theirs come to us, but for those in `spared` (ended by 0, or
 * NULL). The caller is a subreaper. */
void rp_kill_descendants(const pid_t *spared);

#endif
