/* Says whether this host can checkpoint this user's jobs, and what to change if not. */
#include "accelerator/suspension.h"
#include "cr/criu.h"
#include "cr/sandbox.h"
#include "cr/store.h"
#include "cr/sysv.h"
#include "util/file.h"
#include "util/install.h"
#include "util/memory.h"
#include "util/params.h"
#include "util/process.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

static const char usage[] =
    "Usage: reprise-check [--mca NAME VALUE]...\n\n"
    "Says whether this host can checkpoint this user's jobs, and what to change if not. Run it as that user,\n"
    "inside a batch job if that is where they run. It exits with 1 if checkpoints cannot work.\n\n"
    "  --mca NAME VALUE  set a parameter, such as crs_criu_path\n";

typedef enum { GOOD, LIMITED, BROKEN } finding;

static finding worst;

static void report(finding found, const char *subject, const char *text)
{
    printf("%-8s %s: %s\n", (const char *[]){"ok", "limited", "BROKEN"}[found], subject, text);
    fflush(stdout);
    worst = RP_MAX(worst, found);
}

static void check_kernel(void)
{
    struct utsname host;
    uname(&host);
    if (strverscmp(host.release, "5.9") < 0)
        report(BROKEN, "kernel", "checkpoints without root need Linux 5.9 or later");
    else report(GOOD, "kernel", host.release);
}

static void check_seccomp(void)
{
    if (prctl(PR_GET_SECCOMP))
        report(BROKEN, "seccomp",
               "CRIU cannot save a process under a filter; run containers with seccomp=unconfined, and services "
               "without SystemCallFilter");
    else report(GOOD, "seccomp", "no filter");
}

static void check_ptrace(void)
{
    RP_AUTO char *text = rp_read_file("/proc/sys/kernel/yama/ptrace_scope", 16, NULL);
    long scope = text ? strtol(text, NULL, 10) : 0;
    if (scope > 2)
        report(BROKEN, "ptrace", "it is turned off; set kernel.yama.ptrace_scope to 1, which takes a reboot");
    else if (scope == 2)
        report(LIMITED, "ptrace", "ranks cannot copy from each other directly; set kernel.yama.ptrace_scope to 1");
    else report(GOOD, "ptrace", "allowed");
}

/* In a child, which the sandbox would otherwise never let out. */
static void check_criu(void)
{
    rp_why why;
    pid_t child = fork();
    if (child < 0) rp_die("cannot start a process: %m");
    if (child) {
        if (rp_wait(child)) worst = BROKEN;
        return;
    }
    if (rp_sandbox_enter(-1, getegid(), &why)) report(BROKEN, "namespaces", why.text), _exit(1);
    report(GOOD, "namespaces", "an ordinary user can make them");
    if (rp_criu_choose(&why)) report(BROKEN, "CRIU", why.text), _exit(1);
    RP_AUTO char *text =
        rp_format("%s (version %s) has dumped and restored a process", rp_criu_path(), rp_criu_get_version());
    report(GOOD, "CRIU", text);
    if (rp_sysv_can_choose_ids()) report(GOOD, "System V", "objects can be restored");
    else
        report(LIMITED, "System V",
               "programs with System V objects or shared windows cannot be checkpointed, since users may not set "
               "kernel.shm_next_id; that needs Linux 5.19 or later");
    _exit(0);
}

static void check_directory(void)
{
    RP_AUTO char *base = rp_store_base();
    RP_AUTO char *text =
        access(base, W_OK | X_OK)
            ? rp_format("cannot write to %s (%m); give jobs --checkpoint-dir, or set snapc_base_global_snapshot_dir",
                        base)
            : NULL;
    report(text ? LIMITED : GOOD, "snapshots", text ? text : base);
}

static void check_devices(void)
{
    RP_AUTO char **names = rp_list_directory("/sys/class/infiniband_verbs");
    bool any = false;
    for (char **name = names; name && *name; name++) {
        if (strncmp(*name, "uverbs", strlen("uverbs")) != 0) continue;
        RP_AUTO char *path = rp_format("/dev/infiniband/%s", *name);
        RP_AUTO char *text =
            access(path, R_OK | W_OK)
                ? rp_format("cannot use %s (%m); give users access to it, or pass it into the container", path)
                : NULL;
        report(text ? LIMITED : GOOD, "RDMA", text ? text : path);
        any = true;
    }
    struct rlimit limit;
    if (!any) return report(GOOD, "RDMA", "no device, so hosts are joined by TCP");
    if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_max == RLIM_INFINITY)
        return report(GOOD, "locked memory", "unlimited");
    RP_AUTO char *text = rp_format("%ju KiB, which slows long messages; set memlock to unlimited in limits.conf, and "
                                   "LimitMEMLOCK=infinity for the batch system's daemon",
                                   (uintmax_t)limit.rlim_max >> 10);
    report(LIMITED, "locked memory", text);
}

static void check_gpus(void)
{
    rp_why description;
    bool has_failed = rp_accelerator_describe_host(&description) != 0;
    report(has_failed ? LIMITED : GOOD, "GPU", description.text);
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"mca", 1, NULL, 'm'}, {"help", 0, NULL, 'h'}, {"version", 0, NULL, 'V'}, {0}};
    rp_why why;
    for (int option; (option = getopt_long_only(argc, argv, "+hV", options, NULL)) != -1;) {
        if (option == 'h' || option == 'V') return fputs(option == 'h' ? usage : PACKAGE_STRING "\n", stdout) < 0;
        if (option != 'm' || optind == argc) rp_die("see --help");
        if (rp_param_set(optarg, argv[optind++], RP_FROM_COMMAND_LINE, &why)) rp_die("%s", why.text);
    }
    if (optind < argc) rp_die("\"%s\" is not an option; see --help", argv[optind]);
    if (rp_params_load(rp_install_path(RP_SYSCONFDIR), &why)) rp_die("%s", why.text);
    check_kernel(), check_seccomp(), check_ptrace(), check_criu(), check_directory(), check_devices();
    check_gpus();
    puts(worst == BROKEN ? "This host cannot take checkpoints." : "This host can take checkpoints.");
    return worst == BROKEN;
}
