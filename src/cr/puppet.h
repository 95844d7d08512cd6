/* A puppet is a frozen thread that we have stopped, to make system calls in it. */
#ifndef RP_CR_PUPPET_H
#define RP_CR_PUPPET_H

#include "cr/registers.h"

typedef struct {
    pid_t id;
    rp_registers registers;
    uint64_t place; /* of its system call instruction */
} rp_puppet;

/* Its children are ours from their birth. */
bool rp_puppet_grasp(rp_puppet *held, pid_t id);

/* Leaves it frozen again. */
void rp_puppet_let_go(rp_puppet *held);

/* Returns the call's result, which is minus an errno on failure. */
long rp_puppet_call(const rp_puppet *held, long number, uint64_t a, uint64_t b, uint64_t c);

/* Maps anonymous memory in its process, with MAP_PRIVATE or MAP_SHARED as `sharing`. Returns the address, or 0 with
 * errno set. */
uint64_t rp_puppet_map_memory(const rp_puppet *held, size_t size, int sharing);

/* rp_puppet_grasp, rp_puppet_call and rp_puppet_let_go in one. */
long rp_call_in(pid_t thread, long number, uint64_t a, uint64_t b, uint64_t c);

/* Waits for a thread that we trace. Returns false if it has ended. */
bool rp_puppet_next_stop(pid_t id, int *status);

#endif
