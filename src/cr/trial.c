/* Chooses a CRIU by saving and restoring a small process with it, through the calls that a rank goes through. */
#include "cr/clocks.h"
#include "cr/criu.h"
#include "cr/image.h"
#include "cr/puppet.h"
#include "cr/sandbox.h"
#include "cr/swaps.h"
#include "cr/sysv.h"
#include "cr/workbench.h"
#include "util/file.h"
#include "util/maps.h"
#include "util/memory.h"
#include "util/params.h"
#include "util/process.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#define STORE RP_SANDBOX_HOME "/trial"
#define SNAPSHOT STORE "/0"
#define INPUT STORE "/input"
#define RENAMED_INPUT STORE "/renamed-input"

enum { RANK = 0, AREA_SIZE = 256 << 10, PATTERN = 0x5a };

/* Mappings that the process is given. The first is large enough to be filled after the restore. */
enum { PRIVATE_AREA, SHARED_AREA, HIDDEN_AREA, AREA_COUNT };

typedef struct {
    pid_t pid;
    rp_frozen frozen;
    int output[2];
    uint64_t areas[AREA_COUNT];
} trial_process;

typedef int trial_step(trial_process *process, rp_why *why);

/* The steps change the clocks of the process that runs them. */
static int run_in_child(trial_step *step, trial_process *process, rp_why *why)
{
    rp_why *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) return rp_fail(why, "cannot map memory: %m");
    pid_t child = fork();
    if (!child) {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_SETMASK, &all, NULL);
        unsetenv("REPRISE_FAULT"); /* it is meant for the job */
        umask(077);
        _exit(step(process, shared) ? 1 : 0);
    }
    int status = child < 0 ? rp_fail(shared, "cannot start a process: %m") : rp_wait(child);
    if (status && !*shared->text) {
        RP_AUTO char *end = rp_describe_end(status);
        rp_explain(shared, "the trial %s", end);
    }
    if (status) *why = *shared;
    munmap(shared, sizeof *shared);
    return status ? -1 : 0;
}

static int map_areas(trial_process *process, rp_why *why)
{
    RP_AUTO char *pattern = memset(rp_alloc(AREA_SIZE), PATTERN, AREA_SIZE);
    rp_puppet puppet;
    if (!rp_puppet_grasp(&puppet, process->pid)) return rp_fail(why, "cannot trace a process: %m");
    int result = 0;
    for (int i = 0; i < AREA_COUNT && !result; i++) {
        /* The unused half keeps the pattern apart from other data. */
        process->areas[i] =
            rp_puppet_map_memory(&puppet, 2 * (size_t)AREA_SIZE, i == PRIVATE_AREA ? MAP_PRIVATE : MAP_SHARED);
        if (!process->areas[i] || !rp_process_copy(process->pid, true, pattern, process->areas[i], AREA_SIZE))
            result = rp_fail(why, "cannot write to the memory of a traced process: %m");
    }
    rp_puppet_let_go(&puppet);
    return result;
}

static int start_process(trial_process *process, rp_why *why)
{
    static char *const argv[] = {"/bin/sleep", "600", NULL};
    if (rp_make_directory(SNAPSHOT "/files", why) || rp_make_directory(STORE "/code", why)) return -1;
    RP_AUTO_FD int input = open(INPUT, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    if (input < 0 || pipe2(process->output, O_CLOEXEC)) return rp_fail(why, "cannot open streams for a process: %m");
    if (rp_sandbox_next_pid(RP_FIRST_RANK_PID, why)) return -1;
    rp_spawn_spec spec = {.argv = argv, .directory = "/", .fd_count = 3, .fds = {input, process->output[1], -1}};
    process->pid = rp_spawn(&spec, why);
    if (process->pid < 0 || rp_freeze(process->pid, &process->frozen, why)) return -1;
    return map_areas(process, why);
}

static int save_process(trial_process *process, rp_why *why)
{
    rp_holdings holdings;
    struct stat output;
    if (rp_holdings_read(RANK, &process->frozen, &holdings, why)) return -1;
    if (fstat(process->output[1], &output)) return rp_fail(why, "cannot stat a pipe: %m");
    rp_holdings shown = {.rank = RANK};
    RP_EACH_HOLDING (held, &holdings) {
        if (held->start != process->areas[HIDDEN_AREA]) RP_APPEND(shown.items, shown.count, *held);
        else if (rp_swaps_remap(RANK, held, NULL, why)) return -1;
    }
    rp_draft draft = {.path = SNAPSHOT, .base = "", .store = STORE};
    rp_image_source source = {.rank = RANK,
                              .root = process->pid,
                              .frozen = &process->frozen,
                              .holdings = {.own = &shown, .all = &shown, .count = 1},
                              .host = "",
                              .timing = RP_PAGES_FROM_TWINS,
                              .pipes = {0, output.st_ino, 0},
                              .code = "",
                              .notes = json_object_new_object()};
    return rp_image_save(&draft, &source, why) || rp_image_flush(&draft, RANK, why) ? -1 : 0;
}

static int report_no_change(const char *path, rp_why *why)
{
    (void)path;
    (void)why;
    return 0;
}

static int verify_areas(const trial_process *process, rp_why *why)
{
    RP_AUTO char *expected = memset(rp_alloc(AREA_SIZE), PATTERN, AREA_SIZE), *found = rp_alloc(AREA_SIZE);
    for (int i = PRIVATE_AREA; i <= SHARED_AREA; i++)
        if (!rp_process_copy(process->pid, false, found, process->areas[i], AREA_SIZE) ||
            memcmp(found, expected, AREA_SIZE) != 0)
            return rp_fail(why, "%s reported success, but did not restore a process's memory", rp_criu_path());
    RP_AUTO_MAPS rp_maps maps = rp_maps_read(process->pid);
    const rp_mapping *hidden = rp_maps_find(&maps, process->areas[HIDDEN_AREA]);
    if (hidden && hidden->shared) return rp_fail(why, "%s ignores LD_PRELOAD during a dump", rp_criu_path());
    return 0;
}

/* CRIU finds the renamed input only through the preloaded library. */
static int restore_process(trial_process *process, rp_why *why)
{
    RP_AUTO_JSON rp_json *ranks = rp_json_from_ints((int[]){RANK}, 1);
    rp_held_origin origin = {.snapshot = SNAPSHOT, .ranks = ranks, .has_change = report_no_change};
    if (rename(INPUT, RENAMED_INPUT)) return rp_fail(why, "cannot rename %s: %m", INPUT);
    if (rp_image_check(&origin, RANK, NULL, why) || rp_swaps_add(RANK, INPUT, RENAMED_INPUT, why) ||
        rp_image_restore(SNAPSHOT, RANK, (int[]){-1, process->output[1], -1}, why) ||
        rp_image_fill_memory(SNAPSHOT, RANK, why))
        return -1;
    return verify_areas(process, why);
}

static int try_criu(const char *path, rp_why *why)
{
    trial_process process = {.output = {-1, -1}};
    int result = rp_criu_select(path, why) || start_process(&process, why) || run_in_child(save_process, &process, why);
    rp_work_close(RANK);
    rp_kill_descendants(NULL);
    if (!result) result = run_in_child(restore_process, &process, why) || rp_thaw(&process.frozen, why);
    rp_work_close(RANK);
    rp_kill_descendants(NULL);
    rp_frozen_clear(&process.frozen);
    rp_close(&process.output[0]);
    rp_close(&process.output[1]);
    rp_remove_tree(STORE);
    return result ? -1 : 0;
}

static int try_time_namespace(trial_process *unused, rp_why *why)
{
    (void)unused;
    return rp_clocks_continue(rp_clocks_read(), why);
}

/* What no other CRIU would remedy. */
static int check_host(rp_why *why)
{
    if (prctl(PR_GET_SECCOMP) > 0)
        return rp_fail(why, "CRIU cannot save a process under a seccomp filter; run containers with "
                            "seccomp=unconfined, and services without SystemCallFilter");
    rp_sysv_probe_ids();
    return run_in_child(try_time_namespace, NULL, why);
}

int rp_criu_choose(rp_why *why)
{
    if (check_host(why)) return -1;
    if (*rp_params.crs_criu_path) {
        if (!try_criu(rp_params.crs_criu_path, why)) return 0;
        return rp_fail_with_prefix(why, "the CRIU that crs_criu_path names does not work: ");
    }
    const char *path = getenv("PATH"), *home = getenv("HOME");
    RP_AUTO char *directories =
        rp_format("%s:%s/.local/libexec/reprise-criu:/usr/local/libexec/reprise-criu:/usr/local/sbin:/usr/sbin",
                  path ? path : "", home ? home : "");
    rp_why first = {.text = "there is none on PATH"};
    bool tried = false;
    for (char *rest = directories; rest;) {
        RP_AUTO char *candidate = rp_format("%s/criu", strsep(&rest, ":"));
        if (access(candidate, X_OK)) continue;
        if (!try_criu(candidate, tried ? why : &first)) return 0;
        tried = true;
    }
    return rp_fail_with(why, first.code,
                        "no working CRIU was found (%s); run scripts/setup from Reprise's source, or name CRIU 4.0 or "
                        "later with --mca crs_criu_path",
                        first.text);
}
