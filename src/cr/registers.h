/* All that freezing needs to know of the processor and its system call conventions. The thread is in a ptrace stop. */
#ifndef RP_CR_REGISTERS_H
#define RP_CR_REGISTERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

#if defined(__x86_64__)
typedef struct user_regs_struct rp_registers;
#else
typedef struct {
    uint32_t size, most_size;
    uint16_t length, most_length, flags, reserved;
} rp_vector_header;

typedef struct {
    struct user_regs_struct general;
    uint64_t thread_area;
    struct {
        rp_vector_header header; /* all zeroes unless the thread was using them */
        uint64_t words[276];     /* enough for vectors of 512 bits */
    } scalable;
} rp_registers;
#endif

typedef struct {
    const char *bytes;
    size_t size, alignment;
} rp_instruction;

/* The one that makes a system call. */
extern const rp_instruction rp_syscall_instruction;

/* These return false, with errno set, on failure. */
bool rp_registers_get(rp_registers *registers, pid_t thread);
bool rp_registers_set(rp_registers *registers, pid_t thread);

uint64_t rp_registers_position(const rp_registers *registers);

/* Makes the thread sleep in the system call instruction at `address` until its registers are set again. */
void rp_registers_park(rp_registers *registers, uint64_t address);

/* Of a thread that was parked: that address. */
uint64_t rp_registers_resting_place(const rp_registers *registers);

/* Makes the thread make a system call there instead, and gives the result once it has. */
void rp_registers_prepare_call(rp_registers *registers, uint64_t address, long number, const uint64_t arguments[6]);
long rp_registers_result(const rp_registers *registers);

/* Where its thread-local storage is. */
uint64_t rp_registers_thread_area(const rp_registers *registers);

/* The one descriptor that the thread was reading or polling when it was stopped, or -1. It need not be stopped now. */
int rp_registers_awaited_descriptor(const rp_registers *registers, pid_t thread);

/* If the stop cut a system call short, arranges for the call to go on, though the kernel will have forgotten it.
 * `in_libc` says that the call's arguments may be changed. Returns false if it cannot tell which call it was, or the
 * thread has registers in use that cannot be saved. */
bool rp_registers_mend_call(rp_registers *registers, pid_t thread, bool in_libc);

#endif
