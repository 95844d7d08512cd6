#include "cr/freeze.h"

#include "cr/processor.h"
#include "cr/shield.h"
#include "util/clock.h"
#include "util/maps.h"
#include "util/memory.h"
#include "util/params.h"
#include "util/process.h"

#include <errno.h>
#include <linux/rseq.h>
#include <math.h>
#include <sched.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LEAST_PATIENCE = 20, SEARCH_BYTES = 1 << 20, REGISTER_WORDS = sizeof(rp_registers) / sizeof(uint64_t) };

/* How long a thread may run on to finish with registers that cannot be saved, in seconds. */
#define REGISTERS_TIMEOUT 0.25

typedef enum { FAILED = -1, STOPPED, GONE } outcome;

/* A thread cannot be stopped while the journal copies a file for it. */
static double patience(void)
{
    return rp_params.snapc_full_max_wait_time > 0 ? RP_MAX(rp_params.snapc_full_max_wait_time, LEAST_PATIENCE)
                                                  : INFINITY;
}

static bool is_dead(pid_t thread)
{
    char state = rp_process_state(thread);
    return !state || state == 'Z' || state == 'X';
}

bool rp_thread_is_io_worker(pid_t thread)
{
    enum { PF_IO_WORKER = 0x10, FIELDS_AFTER_NAME = 7 }; /* up to the flags */
    RP_AUTO char *stat = rp_proc_read(thread, "stat");
    const char *at = stat ? strrchr(stat, ')') : NULL;
    for (int i = 0; at && i < FIELDS_AFTER_NAME; i++) at = strchr(at + 1, ' ');
    return at && strtoul(at, NULL, 10) & PF_IO_WORKER;
}

/* A filter may kill the thread for the system calls that a frozen one makes. */
static int refuse_seccomp(pid_t thread, rp_why *why)
{
    RP_AUTO char *status = rp_proc_read(thread, "status");
    const char *line = status ? strstr(status, "\nSeccomp:") : NULL;
    if (!line || !strtol(line + strlen("\nSeccomp:"), NULL, 10)) return 0;
    return rp_fail_with(why, RP_ERROR_UNSUPPORTED, "thread %d has a seccomp filter, which no snapshot can hold",
                        thread);
}

static outcome await_stop(pid_t thread, pid_t spare_exit_of, rp_why *why)
{
    double start = rp_now();
    for (ptrace(PTRACE_INTERRUPT, thread, NULL, NULL); rp_now() - start < patience();) {
        siginfo_t event = {0};
        int status = 0;
        if (waitid(P_PID, thread, &event, WEXITED | WSTOPPED | __WALL | WNOHANG | WNOWAIT)) return GONE;
        if (!event.si_pid) {
            if (rp_now() - start < 1e-3) sched_yield();
            else usleep(200);
            continue;
        }
        /* The exit status of a rank is for its parent's usual code to collect. */
        if (event.si_code != CLD_TRAPPED && thread == spare_exit_of) return GONE;
        if (waitpid(thread, &status, __WALL) < 0 || !WIFSTOPPED(status)) return GONE;
        if (status >> 16 == PTRACE_EVENT_STOP) return STOPPED;
        /* A signal came first. Deliver it, and stop again before the thread runs. */
        ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
        ptrace(PTRACE_CONT, thread, NULL, (long)WSTOPSIG(status));
    }
    return rp_fail(why,
                   "thread %d has not stopped in %g s (snapc_full_max_wait_time); it may be stuck in a file system",
                   thread, patience());
}

static outcome seize(pid_t thread, pid_t root, rp_why *why)
{
    if (!ptrace(PTRACE_SEIZE, thread, NULL, NULL)) return await_stop(thread, root, why);
    rp_explain(why, "cannot stop thread %d: %m; a debugger may be attached to it", thread);
    return is_dead(thread) ? GONE : FAILED;
}

static int load_and_detach(rp_frozen_thread *state, rp_why *why)
{
    bool failed = !rp_registers_set(&state->registers, state->id) ||
                  ptrace(PTRACE_SETSIGMASK, state->id, sizeof state->signal_mask, &state->signal_mask) ||
                  ptrace(PTRACE_DETACH, state->id, NULL, NULL);
    return failed && errno != ESRCH ? rp_fail(why, "cannot set the state of thread %d: %m", state->id) : 0;
}

/* In the vDSO, a thread may hold half of a time from clocks that a restart replaces. In a restartable sequence, it
 * counts on the kernel to notice the interruption. In a change to a file, it counts on the journal that it has told. */
static bool is_at_bad_place(pid_t thread, const rp_maps *maps, uint64_t position)
{
    const rp_mapping *code = rp_maps_find(maps, position);
    uint64_t mask;
    if (!ptrace(PTRACE_GETSIGMASK, thread, sizeof mask, &mask) && mask == RP_MASK_OF_A_CHANGE) return true;
    if (code && !strcmp(code->path, "[vdso]")) return true;
    struct __ptrace_rseq_configuration area;
    uint64_t current;
    struct rseq_cs sequence;
    return ptrace(PTRACE_GET_RSEQ_CONFIGURATION, thread, sizeof area, &area) > 0 && area.rseq_abi_pointer &&
           rp_process_copy(thread, false, &current, area.rseq_abi_pointer + offsetof(struct rseq, rseq_cs),
                           sizeof current) &&
           current && rp_process_copy(thread, false, &sequence, current, sizeof sequence) &&
           position - sequence.start_ip < sequence.post_commit_offset;
}

static bool is_libc(const rp_mapping *code)
{
    return code && (strstr(code->path, "/libc.so") || strstr(code->path, "/libc-2."));
}

/* Any such bytes in the code of a file will do, even inside another instruction. */
static uint64_t find_syscall_instruction(pid_t thread, const rp_maps *maps)
{
    const rp_instruction wanted = rp_syscall_instruction;
    RP_AUTO char *bytes = rp_alloc(SEARCH_BYTES);
    for (size_t i = maps->count; i--;) {
        const rp_mapping *code = &maps->mappings[i];
        for (uint64_t at = code->start; code->executable && code->inode && at < code->end; at += SEARCH_BYTES) {
            size_t size = RP_MIN(code->end - at, SEARCH_BYTES);
            if (!rp_process_copy(thread, false, bytes, at, size)) continue;
            for (const char *found = bytes; (found = memmem(found, bytes + size - found, wanted.bytes, wanted.size));
                 found++)
                if ((found - bytes) % wanted.alignment == 0) return at + (found - bytes);
        }
    }
    return 0;
}

typedef struct {
    rp_frozen *frozen;
    pid_t root;
    rp_maps maps;
    uint64_t resting_place;
} freezer;

static void survey(freezer *work, pid_t thread)
{
    rp_maps_free(&work->maps);
    work->maps = rp_maps_read(thread);
    work->resting_place = find_syscall_instruction(thread, &work->maps);
}

static int park(freezer *work, pid_t thread, rp_why *why)
{
    if (refuse_seccomp(thread, why)) return -1;
    outcome result = seize(thread, work->root, why);
    rp_frozen_thread saved = {.id = thread};
    if (result == STOPPED && !work->resting_place) survey(work, thread);
    for (double start = rp_now(); result == STOPPED;) {
        if (!rp_registers_get(&saved.registers, thread)) return 0; /* killed meanwhile */
        const char *unsaved = rp_processor_find_unsaved_registers(thread);
        if (!unsaved && !is_at_bad_place(thread, &work->maps, rp_registers_position(&saved.registers))) break;
        if (unsaved && rp_registers_mend_call(&saved.registers, thread, false))
            rp_registers_set(&saved.registers, thread);
        if (unsaved && rp_now() - start > REGISTERS_TIMEOUT) {
            ptrace(PTRACE_DETACH, thread, NULL, NULL);
            return rp_fail_with(why, RP_ERROR_RETRY,
                                "thread %d keeps its %s registers in use, which no snapshot can hold", thread, unsaved);
        }
        if (rp_now() - start > patience())
            return ptrace(PTRACE_DETACH, thread, NULL, NULL),
                   rp_fail(why, "thread %d has been busy with one file for %g s", thread, patience());
        ptrace(PTRACE_CONT, thread, NULL, NULL);
        usleep(1);
        result = await_stop(thread, work->root, why);
    }
    if (result != STOPPED) return result == GONE ? 0 : -1;
    if (refuse_seccomp(thread, why)) { /* it has installed one since the first check */
        ptrace(PTRACE_DETACH, thread, NULL, NULL);
        return -1;
    }

    bool in_libc = is_libc(rp_maps_find(&work->maps, rp_registers_position(&saved.registers)));
    if (!work->resting_place || ptrace(PTRACE_GETSIGMASK, thread, sizeof saved.signal_mask, &saved.signal_mask) ||
        !rp_registers_mend_call(&saved.registers, thread, in_libc)) {
        ptrace(PTRACE_DETACH, thread, NULL, NULL);
        return is_dead(thread)
                   ? 0
                   : rp_fail_with(why, RP_ERROR_RETRY, "thread %d is in a state that cannot be saved", thread);
    }
    RP_APPEND(work->frozen->threads, work->frozen->thread_count, saved);
    rp_registers_park(&saved.registers, work->resting_place);
    saved.signal_mask = UINT64_MAX;
    return load_and_detach(&saved, why);
}

static bool is_parked(const rp_frozen *frozen, pid_t thread)
{
    for (size_t i = frozen->thread_count; i--;)
        if (frozen->threads[i].id == thread) return true;
    return false;
}

/* Until all its threads are parked, a process can make more. */
static int park_process(freezer *work, pid_t pid, rp_why *why)
{
    rp_frozen *frozen = work->frozen;
    size_t first = frozen->thread_count;
    work->resting_place = 0;
    for (bool more = true; more;) {
        RP_AUTO pid_t *threads = rp_threads_of(pid);
        more = false;
        for (const pid_t *thread = threads; *thread; thread++) {
            if (is_parked(frozen, *thread) || is_dead(*thread) || rp_thread_is_io_worker(*thread)) continue;
            if (park(work, *thread, why)) return -1;
            more = true;
        }
    }
    if (frozen->thread_count > first) RP_APPEND(frozen->processes, frozen->process_count, pid);
    return 0;
}

static int park_tree(freezer *work, pid_t pid, rp_why *why)
{
    if (park_process(work, pid, why)) return -1;
    RP_AUTO pid_t *children = rp_children_of(pid);
    for (const pid_t *child = children; *child; child++)
        if (park_tree(work, *child, why)) return -1;
    return 0;
}

int rp_freeze(pid_t root, rp_frozen *frozen, rp_why *why)
{
    freezer work = {.frozen = frozen, .root = root};
    int result = park_tree(&work, root, why);
    rp_maps_free(&work.maps);
    return result;
}

int rp_thaw(rp_frozen *frozen, rp_why *why)
{
    int result = 0;
    for (size_t i = 0; i < frozen->thread_count; i++) {
        outcome seized = seize(frozen->threads[i].id, frozen->threads[0].id, why);
        if (seized == FAILED || (seized == STOPPED && load_and_detach(&frozen->threads[i], why))) result = -1;
    }
    rp_frozen_clear(frozen);
    return result;
}

void rp_frozen_clear(rp_frozen *frozen)
{
    free(frozen->threads);
    free(frozen->processes);
    *frozen = (rp_frozen){0};
}

rp_json *rp_frozen_to_json(const rp_frozen *frozen)
{
    rp_json *threads = json_object_new_array();
    for (const rp_frozen_thread *thread = frozen->threads; thread < frozen->threads + frozen->thread_count; thread++) {
        int64_t words[REGISTER_WORDS];
        rp_json *record = json_object_new_object(), *registers = json_object_new_array();
        memcpy(words, &thread->registers, sizeof words);
        for (size_t i = 0; i < REGISTER_WORDS; i++) rp_json_push(registers, words[i]);
        rp_json_set(record, "id", thread->id);
        rp_json_set(record, "signal_mask", (int64_t)thread->signal_mask);
        rp_json_set(record, "registers", registers);
        rp_json_push(threads, record);
    }
    return threads;
}

int rp_frozen_from_json(const rp_json *threads, rp_frozen *frozen, rp_why *why)
{
    RP_JSON_EACH (record, threads) {
        int64_t words[REGISTER_WORDS];
        rp_json *registers = rp_json_field(record, "registers");
        if (rp_json_length(registers) != REGISTER_WORDS)
            return rp_fail(why, "it was saved on another kind of processor");
        for (size_t i = 0; i < REGISTER_WORDS; i++) words[i] = json_object_get_int64(rp_json_at(registers, i));
        rp_frozen_thread thread = {.id = (pid_t)rp_json_int(record, "id"),
                                   .signal_mask = rp_json_int(record, "signal_mask")};
        memcpy(&thread.registers, words, sizeof words);
        RP_APPEND(frozen->threads, frozen->thread_count, thread);
    }
    return 0;
}
