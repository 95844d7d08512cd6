#include "cr/registers.h"

#include "util/process.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

/* The kernel's private results for a call that is to be restarted: unless a handler runs, and from saved state. */
enum { ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };

/* The far end of the red zone: libc's wrappers do not use it, and signal frames keep clear of it. */
enum { SPARE_STACK = 128 };

const rp_instruction rp_syscall_instruction = {"\x0f\x05", 2, 1};

bool rp_registers_get(rp_registers *registers, pid_t thread)
{
    return !ptrace(PTRACE_GETREGS, thread, NULL, registers);
}
bool rp_registers_set(rp_registers *registers, pid_t thread)
{
    return !ptrace(PTRACE_SETREGS, thread, NULL, registers);
}

uint64_t rp_registers_position(const rp_registers *registers) { return registers->rip; }

uint64_t rp_registers_thread_area(const rp_registers *registers) { return registers->fs_base; }
long rp_registers_result(const rp_registers *registers) { return (long)registers->rax; }

void rp_registers_prepare_call(rp_registers *registers, uint64_t address, long number, const uint64_t arguments[6])
{
    registers->rip = address;
    registers->rax = number;
    registers->orig_rax = -1;
    registers->rdi = arguments[0], registers->rsi = arguments[1], registers->rdx = arguments[2];
    registers->r10 = arguments[3];
    registers->r8 = arguments[4];
    registers->r9 = arguments[5];
}

void rp_registers_park(rp_registers *registers, uint64_t address)
{
    rp_registers_prepare_call(registers, address, SYS_pause, (uint64_t[6]){0});
}

/* It is about to make the call, or else has been interrupted in it. */
uint64_t rp_registers_resting_place(const rp_registers *registers)
{
    return registers->rip - (registers->rax == SYS_pause ? 0 : rp_syscall_instruction.size);
}

int rp_registers_awaited_descriptor(const rp_registers *registers, pid_t thread)
{
    uint64_t call = registers->orig_rax;
    int fd = -1;
    if (call == SYS_read || call == SYS_recvfrom || call == SYS_recvmsg) return (int)registers->rdi;
    if ((call == SYS_poll || call == SYS_ppoll) && registers->rsi == 1)
        rp_process_copy(thread, false, &fd, registers->rdi, sizeof fd);
    return fd;
}

/* After an earlier stop the thread is in restart_syscall, and only the "mov $N, %eax" before it has the number. */
static bool recover_number(rp_registers *registers, pid_t thread)
{
    uint64_t code = ptrace(PTRACE_PEEKTEXT, thread, registers->rip - 7, NULL);
    uint32_t number = code >> 8;
    registers->orig_rax = number;
    return (code & 0xff) == 0xb8 &&
           (number == SYS_poll || number == SYS_nanosleep || number == SYS_clock_nanosleep || number == SYS_futex);
}

static bool put_time(pid_t thread, uint64_t address, long seconds, long nanoseconds)
{
    return !ptrace(PTRACE_POKEDATA, thread, address, seconds) &&
           !ptrace(PTRACE_POKEDATA, thread, address + 8, nanoseconds);
}

static void count_sleep_down(pid_t thread, uint64_t spare, unsigned long long *wanted, unsigned long long *left)
{
    if (!*left && put_time(thread, spare, ptrace(PTRACE_PEEKDATA, thread, *wanted, NULL),
                           ptrace(PTRACE_PEEKDATA, thread, *wanted + 8, NULL)))
        *left = spare;
    if (*left) *wanted = *left;
}

/* A call that starts over at every checkpoint might never end. These forms keep the time left in memory, so the
 * wait starts over at most once. */
static void count_down_in_memory(rp_registers *registers, pid_t thread)
{
    uint64_t spare = registers->rsp - SPARE_STACK;
    int milliseconds = (int)registers->rdx;
    if (registers->orig_rax == SYS_nanosleep) {
        count_sleep_down(thread, spare, &registers->rdi, &registers->rsi);
    } else if (registers->orig_rax == SYS_clock_nanosleep) {
        count_sleep_down(thread, spare, &registers->rdx, &registers->r10);
    } else if (registers->orig_rax == SYS_poll && milliseconds > 0 &&
               put_time(thread, spare, milliseconds / 1000, milliseconds % 1000 * 1000000L)) {
        registers->orig_rax = SYS_ppoll;
        registers->rdx = spare;
        registers->r10 = 0;
    }
}

bool rp_registers_mend_call(rp_registers *registers, pid_t thread, bool in_libc)
{
    int64_t result = (int64_t)registers->rax;
    if ((int64_t)registers->orig_rax < 0) return true;
    if (result == -ERESTART_RESTARTBLOCK) {
        if (registers->orig_rax == SYS_restart_syscall && !recover_number(registers, thread)) return false;
        if (in_libc) count_down_in_memory(registers, thread);
        registers->rax = -ERESTARTNOHAND;
    }
    /* Any stop fails epoll_wait, sigtimedwait and some others outright. Only close has done its work by then. */
    if (result == -EINTR && registers->orig_rax != SYS_close) registers->rax = -ERESTARTNOHAND;
    return true;
}
