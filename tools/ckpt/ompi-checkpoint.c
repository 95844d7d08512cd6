/* ompi-checkpoint: asks a job for a snapshot, or lists the snapshots that there are. */
#include "ckpt/request.h"
#include "cr/step.h"
#include "cr/store.h"
#include "runtime/channel.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/install.h"
#include "util/memory.h"
#include "util/params.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char usage[] =
    "Usage: ompi-checkpoint [--term | --stop] [--status] [--json] PID\n"
    "       ompi-checkpoint --list [DIRECTORY]...\n\n"
    "Takes a snapshot of the job whose mpirun or ompi-restart has that PID.\n"
    "  --term            end the job afterwards; its mpirun exits with status 85\n"
    "  --stop            stop the ranks afterwards; SIGCONT to mpirun resumes them\n"
    "  -s, --status      show progress, as is done on a terminal\n"
    "  --json            print the reference, the pause, the time to durable and the bytes as JSON\n"
    "  -l, --list        list the snapshots in the base directory, or in those given\n"
    "  --mca NAME VALUE  set a parameter, such as the base directory\n";

static double start, previous;

/* In the format, and with the names of the states, of Open MPI's command. */
static void show(const char *state, const char *reference)
{
    char host[256] = "";
    double now = rp_now();
    gethostname(host, sizeof host - 1);
    fprintf(stderr, "[%s:%05d] [%6.2f / %6.2f] %25s - %s\n", host, getpid(), now - previous, now - start, state,
            reference);
    previous = now;
}

static void show_step(int step)
{
    if (step == RP_STEP_QUIESCE) show("Pending", "...");
    if (step == RP_STEP_SAVE) show("Running", "...");
    if (step == RP_STEP_FLUSH) show("File Transfer", "...");
}

static void list_one(const char *path, const char *reference)
{
    rp_why why;
    RP_AUTO int *sequences = rp_store_list(path, &why);
    if (!sequences) rp_die("%s", why.text);
    printf("Snapshot Ref.: %s\t[%s", reference, sequences[0] < 0 ? "No Valid Checkpoints" : "");
    for (const int *each = sequences; *each >= 0; each++) printf("%s%d", each == sequences ? "" : ",", *each);
    puts("]");
}

static int list(char **directories)
{
    rp_why why;
    if (rp_params_load(rp_install_path(RP_SYSCONFDIR), &why)) rp_die("%s", why.text);
    for (char **directory = directories; *directory; directory++) {
        if (access(*directory, R_OK)) rp_die("cannot read %s: %m", *directory);
        list_one(*directory, *directory);
    }
    if (*directories) return 0;
    RP_AUTO char *base = rp_store_base();
    RP_AUTO char **names = rp_list_directory(base);
    if (!names) rp_die("cannot read %s: %m", base);
    for (char **name = names; *name; name++) {
        RP_AUTO char *path = rp_format("%s/%s", base, *name), *lock = rp_format("%s/lock", path),
                     *code = rp_format("%s/code", path);
        if (!access(lock, F_OK) && (!access(code, F_OK) || strstr(*name, ".ckpt"))) list_one(path, *name);
    }
    return 0;
}

static int checkpoint(pid_t pid, const char *then, bool status, bool json)
{
    rp_why why;
    start = previous = rp_now();
    if (status) show("Requested", "...");
    RP_AUTO_JSON rp_json *done =
        rp_ask_launcher(pid, RP_MESSAGE("checkpoint", "then", then), status ? show_step : NULL, &why);
    if (!done) rp_die("%s", why.text);
    if (status) show(strcmp(then, "stop") != 0 ? "Finished" : "Stopped", rp_json_text(done, "reference"));
    RP_AUTO char *report = rp_report_text(rp_json_field(done, "report"));
    if (status) rp_say("%s", report);
    json_object_object_del(done, "type");
    if (json) return puts(json_object_to_json_string_ext(done, JSON_C_TO_STRING_NOSLASHESCAPE)) < 0;
    printf("Snapshot Ref.: %3d %s\n", (int)rp_json_int(done, "sequence"), rp_json_text(done, "reference"));
    return 0;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"term", 0, NULL, 't'}, {"stop", 0, NULL, 'p'}, {"status", 0, NULL, 's'},  {"verbose", 0, NULL, 's'},
        {"json", 0, NULL, 'j'}, {"list", 0, NULL, 'l'}, {"hnp-pid", 1, NULL, 'P'}, {"mca", 1, NULL, 'm'},
        {"gmca", 1, NULL, 'm'}, {"help", 0, NULL, 'h'}, {"nowait", 0, NULL, 'w'},  {0}};
    const char *then = "continue", *target = NULL;
    bool status = isatty(STDERR_FILENO), listing = false, json = false;
    rp_why why;
    for (int option; (option = getopt_long_only(argc, argv, "svlhw", options, NULL)) != -1;) {
        switch (option) {
        case 't':
        case 'p':
            if (!strcmp(then, option == 't' ? "stop" : "term")) rp_die("--term and --stop exclude each other");
            then = option == 't' ? "term" : "stop";
            break;
        case 's':
        case 'v': status = true; break;
        case 'j': json = true; break;
        case 'l': listing = true; break;
        case 'P': target = optarg; break;
        case 'w': break;
        case 'm':
            if (optind == argc) rp_die("--mca needs a name and a value");
            if (rp_param_set(optarg, argv[optind++], RP_FROM_COMMAND_LINE, &why)) rp_die("%s", why.text);
            break;
        case 'h': return fputs(usage, stdout) < 0;
        default: rp_die("see --help");
        }
    }
    if (listing) return list(argv + optind);

    return checkpoint(rp_pid_argument(target, argv + optind), then, status, json);
}
