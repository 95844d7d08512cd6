/* Unlike on x86-64, the kernel winds an interrupted call back before a tracer sees it: the thread is at the call's
 * instruction again, with its number and arguments. */
#include "cr/registers.h"

#include "util/process.h"

#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum { NUMBER = 8, INSTRUCTION = 4, BRANCH_TYPE = 3 << 10, VECTORS_LIVE = 1 };

/* The register sets of the matrix extension, which older headers lack. */
enum { STREAMING_VECTORS = 0x40b, MATRIX = 0x40c };
static const uint32_t SVC = 0xd4000001, MOVE_TO_NUMBER = 0xd2800008, IMMEDIATE = 0xffff << 5;

const rp_instruction rp_syscall_instruction = {"\x01\0\0\xd4", INSTRUCTION, INSTRUCTION};

static bool transfer(int request, pid_t thread, rp_registers *registers)
{
    return !ptrace(request, thread, NT_PRSTATUS, &(struct iovec){&registers->general, sizeof registers->general}) &&
           !ptrace(request, thread, NT_ARM_TLS, &(struct iovec){&registers->thread_area, sizeof(uint64_t)});
}

static rp_vector_header header_of(pid_t thread, int set)
{
    rp_vector_header header = {0};
    ptrace(PTRACE_GETREGSET, thread, set, &(struct iovec){&header, sizeof header});
    return header;
}

/* Every system call clears the scalable registers, and so would those that a frozen thread is made to make. */
bool rp_registers_get(rp_registers *registers, pid_t thread)
{
    memset(&registers->scalable, 0, sizeof registers->scalable);
    if (header_of(thread, NT_ARM_SVE).flags & VECTORS_LIVE)
        ptrace(PTRACE_GETREGSET, thread, NT_ARM_SVE, &(struct iovec){&registers->scalable, sizeof registers->scalable});
    return transfer(PTRACE_GETREGSET, thread, registers);
}

bool rp_registers_set(rp_registers *registers, pid_t thread)
{
    struct iovec scalable = {&registers->scalable, registers->scalable.header.size};
    return transfer(PTRACE_SETREGSET, thread, registers) &&
           (!scalable.iov_len || !ptrace(PTRACE_SETREGSET, thread, NT_ARM_SVE, &scalable));
}

uint64_t rp_registers_position(const rp_registers *registers) { return registers->general.pc; }
uint64_t rp_registers_resting_place(const rp_registers *registers) { return registers->general.pc; }
uint64_t rp_registers_thread_area(const rp_registers *registers) { return registers->thread_area; }
long rp_registers_result(const rp_registers *registers) { return (long)registers->general.regs[0]; }

void rp_registers_prepare_call(rp_registers *registers, uint64_t address, long number, const uint64_t arguments[6])
{
    registers->general.pc = address;
    registers->general.pstate &= ~(uint64_t)BRANCH_TYPE; /* or the instruction would have to be a landing pad */
    registers->scalable.header.size = 0;
    registers->general.regs[NUMBER] = number;
    for (int i = 0; i < 6; i++) registers->general.regs[i] = arguments[i];
}

/* There is no pause here, but a poll of nothing is one. */
void rp_registers_park(rp_registers *registers, uint64_t address)
{
    rp_registers_prepare_call(registers, address, SYS_ppoll, (uint64_t[6]){0});
}

static uint32_t word_at(pid_t thread, uint64_t address)
{
    uint32_t word = -1;
    rp_process_copy(thread, false, &word, address, sizeof word);
    return word;
}

static long call_of(const rp_registers *registers, pid_t thread)
{
    return word_at(thread, registers->general.pc) == SVC ? (long)registers->general.regs[NUMBER] : -1;
}

int rp_registers_awaited_descriptor(const rp_registers *registers, pid_t thread)
{
    long call = call_of(registers, thread);
    const unsigned long long *arguments = registers->general.regs;
    if (call == SYS_read || call == SYS_recvfrom || call == SYS_recvmsg) return (int)arguments[0];
    return call == SYS_ppoll && arguments[1] == 1 ? (int)word_at(thread, arguments[0]) : -1;
}

/* After an earlier stop the thread is in restart_syscall, and only the "mov x8, #N" before it has the number.
 * With no red zone there is nowhere to keep the time left, and a call that fails outright has lost its first argument.
 */
bool rp_registers_mend_call(rp_registers *registers, pid_t thread, bool in_libc)
{
    (void)in_libc;
    if (registers->scalable.header.size > sizeof registers->scalable ||
        header_of(thread, STREAMING_VECTORS).flags & VECTORS_LIVE ||
        header_of(thread, MATRIX).size > sizeof(rp_vector_header))
        return false;
    if (call_of(registers, thread) != SYS_restart_syscall) return true;
    uint32_t before = word_at(thread, registers->general.pc - INSTRUCTION), number = (before & IMMEDIATE) >> 5;
    registers->general.regs[NUMBER] = number;
    return (before & ~IMMEDIATE) == MOVE_TO_NUMBER &&
           (number == SYS_nanosleep || number == SYS_clock_nanosleep || number == SYS_futex);
}
