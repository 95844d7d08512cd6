#include "cr/puppet.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

bool rp_puppet_next_stop(pid_t id, int *status)
{
    pid_t got;
    while ((got = waitpid(id, status, __WALL)) < 0 && errno == EINTR) continue;
    return got == id && WIFSTOPPED(*status);
}

bool rp_puppet_grasp(rp_puppet *held, pid_t id)
{
    int status;
    held->id = id;
    if (ptrace(PTRACE_SEIZE, id, NULL, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE) ||
        ptrace(PTRACE_INTERRUPT, id, NULL, NULL) || !rp_puppet_next_stop(id, &status) ||
        !rp_registers_get(&held->registers, id))
        return false;
    held->place = rp_registers_resting_place(&held->registers);
    return true;
}

void rp_puppet_let_go(rp_puppet *held)
{
    rp_registers_park(&held->registers, held->place);
    rp_registers_set(&held->registers, held->id);
    ptrace(PTRACE_DETACH, held->id, NULL, NULL);
}

/* Other stops on the way, as a SIGCONT causes, mean nothing. */
static long make_call(const rp_puppet *held, long number, const uint64_t arguments[6])
{
    rp_registers registers = held->registers;
    rp_registers_prepare_call(&registers, held->place, number, arguments);
    if (!rp_registers_set(&registers, held->id)) return -errno;
    for (int status, crossings = 0; crossings < 2; crossings += WSTOPSIG(status) == (SIGTRAP | 0x80))
        if (ptrace(PTRACE_SYSCALL, held->id, NULL, NULL) || !rp_puppet_next_stop(held->id, &status)) return -ESRCH;
    return rp_registers_get(&registers, held->id) ? rp_registers_result(&registers) : -errno;
}

long rp_puppet_call(const rp_puppet *held, long number, uint64_t a, uint64_t b, uint64_t c)
{
    return make_call(held, number, (uint64_t[6]){a, b, c});
}

uint64_t rp_puppet_map_memory(const rp_puppet *held, size_t size, int sharing)
{
    long result =
        make_call(held, SYS_mmap, (uint64_t[6]){0, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1});
    if (result < 0) errno = (int)-result;
    return result < 0 ? 0 : result;
}

long rp_call_in(pid_t thread, long number, uint64_t a, uint64_t b, uint64_t c)
{
    rp_puppet held;
    if (!rp_puppet_grasp(&held, thread)) return -errno;
    long result = rp_puppet_call(&held, number, a, b, c);
    rp_puppet_let_go(&held);
    return result;
}
