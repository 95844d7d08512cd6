#include "cr/criu.h"

#include "cr/sandbox.h"
#include "cr/swaps.h"
#include "util/file.h"
#include "util/install.h"
#include "util/memory.h"
#include "util/process.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NO_PLUGINS RP_SANDBOX_HOME "/no-plugins"

#define SHIM "/criu-shim.so"

enum { LOG_LIMIT = 64 << 20, CAUSES_SHOWN = 2, WATCH_MS = 500 };

/* The newest series of CRIU whose images all supported versions can read, after rp_pagemap_make_portable. */
#define PORTABLE_SERIES "4.2"

static char *program;
static char program_version[32];

static int prepare(void *unused, rp_why *why)
{
    (void)unused;
    unsetenv("CRIU_CONFIG_FILE");
    return rp_sandbox_empower(why);
}

/* Without root, every run logs errors about limits and networking that do no harm. */
static bool is_cause(const char *line)
{
    return strstr(line, "Error (") && !strstr(line, "RLIMIT_NOFILE") && !strstr(line, "/net.c:");
}

static int explain(int log, const char *verb, int wait_status, rp_why *why)
{
    RP_AUTO char *end = rp_describe_end(wait_status);
    RP_AUTO char *text = lseek(log, 0, SEEK_SET) ? NULL : rp_read_all(log, LOG_LIMIT, NULL);
    const char *first_line = "";
    int shown = 0;
    rp_explain(why, "%s %s %s", program, verb, end);
    for (char *rest = text; rest && shown < CAUSES_SHOWN;) {
        char *line = strsep(&rest, "\n"), *place_end = strstr(line, "): ");
        if (!*first_line) first_line = line;
        if (is_cause(line) && place_end) rp_explain(why, "%s%s %s", why->text, shown++ ? ";" : ":", place_end + 3);
    }
    return shown || !*first_line ? -1 : rp_fail(why, "%s: %s", why->text, first_line);
}

static bool has_dead_thread(const rp_frozen *tree)
{
    for (size_t i = 0; i < tree->thread_count; i++)
        if (rp_process_state(tree->threads[i].id) == 'Z') return true;
    return false;
}

/* When a process is killed in CRIU's hands, CRIU may wait for ever for its first thread, whose end the kernel reports
 * only after that of the others. */
static bool outlasts(pid_t criu, const rp_frozen *tree)
{
    RP_AUTO_FD int handle = (int)syscall(SYS_pidfd_open, criu, 0);
    while (handle >= 0 && poll(&(struct pollfd){handle, POLLIN, 0}, 1, WATCH_MS) <= 0)
        if (has_dead_thread(tree)) return true;
    return false;
}

static int run(char *verb, const rp_frozen *tree, const char *directory, const char *swaps, char **options,
               const rp_criu_pipe *pipes, rp_why *why)
{
    int has_swaps = rp_path_exists(swaps, why);
    if (has_swaps < 0) return -1;
    RP_AUTO char *swapping = rp_format(RP_ENV_SWAPS "=%s", has_swaps ? swaps : "");
    /* The runtime directory is where CRIU keeps what it has learned about the kernel. */
    char *const environment[] = {"XDG_RUNTIME_DIR=" RP_SANDBOX_HOME, "LD_PRELOAD=" RP_SANDBOX_HOME SHIM, swapping,
                                 NULL};
    static char home[] = RP_SANDBOX_HOME, no_plugins[] = NO_PLUGINS;
    char *argv[32] = {program,
                      verb,
                      "--no-default-config",
                      "--unprivileged",
                      "--images-dir",
                      (char *)directory,
                      "--work-dir",
                      home,
                      "--libdir",
                      no_plugins,
                      "--network-lock",
                      "skip",
                      "--file-locks",
                      "--manage-cgroups=ignore"};
    size_t count = 0;
    while (argv[count]) count++;
    while (*options) argv[count++] = *options++;
    RP_AUTO_FD int log = memfd_create("criu-log", MFD_CLOEXEC);
    rp_spawn_spec spec = {argv, environment, "/", pipes ? 6 : 3, {-1, log, log}, .prepare = prepare};
    for (int i = 0; pipes && i < 3; i++) spec.fds[3 + i] = pipes[i].fd;
    pid_t child = rp_spawn(&spec, why);
    if (child < 0) return -1;
    if (outlasts(child, tree))
        return kill(child, SIGKILL), rp_wait(child), rp_fail(why, "it died during CRIU's %s", verb);
    int status = rp_wait(child);
    return status ? explain(log, verb, status, why) : 0;
}

int rp_criu_dump(pid_t root, const rp_frozen *tree, const char *directory, const char *swaps, rp_why *why)
{
    RP_AUTO char *named = rp_format("--tree=%d", root);
    char *options[] = {named, "--leave-running", "--ghost-limit=4095M", NULL};
    if (run("dump", tree, directory, swaps, options, NULL, why)) return -1;
    RP_AUTO char *inventory = rp_format("%s/inventory.img", directory);
    int presence = rp_path_exists(inventory, why);
    if (!presence)
        rp_explain(why, "%s reported success, but wrote no images, and would have restored nothing", program);
    return presence > 0 ? 0 : -1;
}

int rp_criu_restore(const rp_frozen *tree, const char *directory, const char *swaps, const rp_criu_pipe pipes[3],
                    rp_why *why)
{
    char *options[6] = {"--restore-detached", "--skip-file-rwx-check"}, **inherited = options + 2, **next = inherited;
    for (int i = 0; i < 3; i++)
        if (pipes[i].fd >= 0) *next++ = rp_format("--inherit-fd=fd[%d]:pipe:[%" PRIu64 "]", 3 + i, pipes[i].inode);
    int result = run("restore", tree, directory, swaps, options, pipes, why);
    while (next > inherited) free(*--next);
    return result;
}

static int read_version(rp_why *why)
{
    RP_AUTO_FD int output = memfd_create("criu-version", MFD_CLOEXEC);
    char *argv[] = {program, "--version", NULL};
    pid_t child = rp_spawn(&(rp_spawn_spec){.argv = argv, .fd_count = 3, .fds = {-1, output, -1}}, why);
    if (child < 0) return -1;
    rp_wait(child);
    RP_AUTO char *text = lseek(output, 0, SEEK_SET) ? NULL : rp_read_all(output, LOG_LIMIT, NULL);
    if (!text) return rp_fail(why, "cannot read the version of %s: %m", program);
    const char *line = strstr(text, "Version: ");
    if (!line || sscanf(line, "Version: %31s", program_version) != 1) *program_version = '\0';
    return 0;
}

int rp_criu_select(const char *path, rp_why *why)
{
    free(program);
    program = rp_absolute_path(path);
    unlink(RP_SANDBOX_HOME "/criu.kdat"); /* another CRIU's cache */

    /* A copy, because the installation may change, and its path may have spaces. */
    size_t size;
    RP_AUTO char *installed = rp_format("%s" SHIM, rp_install_path(RP_PKGLIBDIR)),
                 *shim = rp_read_file(installed, SIZE_MAX, &size);
    if (!shim) return rp_fail(why, "cannot read %s: %m", installed);
    if (rp_replace_file(RP_SANDBOX_HOME SHIM, shim, size, why) || rp_make_directory(NO_PLUGINS, why)) return -1;
    return read_version(why);
}

const char *rp_criu_path(void) { return program; }
const char *rp_criu_get_version(void) { return program_version; }

/* The major and minor number, as one that orders them. */
static long parse_series(const char *version)
{
    char *rest;
    long major = strtol(version, &rest, 10);
    return major * 1000 + (*rest == '.' ? strtol(rest + 1, NULL, 10) : 0);
}

int rp_criu_check_version(const char *version, rp_why *why)
{
    if (parse_series(version) <= RP_MAX(parse_series(program_version), parse_series(PORTABLE_SERIES))) return 0;
    return rp_fail(
        why, "it was saved by CRIU %s, and %s is the older version %s; name a CRIU as new with --mca crs_criu_path",
        version, program, program_version);
}
