/* ompi-ps: lists this user's jobs whose launchers are on this host. */
#include "ckpt/request.h"
#include "runtime/channel.h"
#include "runtime/desk.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/process.h"
#include "util/text.h"

#include <getopt.h>
#include <stdio.h>

static const char usage[] = "Usage: ompi-ps [--parseable] [PID]\n\n"
                            "Lists your jobs that were launched on this host, with their hosts, ranks and snapshots.\n"
                            "  -p, --pid PID  only the job whose mpirun or ompi-restart has that PID\n"
                            "  --parseable    one record on each line, with fields separated by colons\n";

static bool parseable;

static const char *program_of(const rp_json *job, int rank)
{
    RP_JSON_EACH (program, rp_json_field(job, "programs"))
        if (rank < rp_json_int(program, "end"))
            return json_object_get_string(rp_json_at(rp_json_field(program, "argv"), 0));
    return "";
}

static void show_snapshots(const rp_json *job)
{
    if (!*rp_json_text(job, "reference")) return;
    printf(parseable ? "snapshots:%s:" : "Snapshot Ref.: %s\t[", rp_json_text(job, "reference"));
    RP_JSON_EACH (sequence, rp_json_field(job, "snapshots"))
        printf("%s%d", sequence_at ? "," : "", json_object_get_int(sequence));
    puts(parseable ? "" : "]");
}

static void show_ranks(const rp_json *job, const rp_json *host)
{
    RP_JSON_EACH (rank, rp_json_field(host, "ranks")) {
        int number = (int)rp_json_int(rank, "rank");
        printf(parseable ? "process:%s:rank:%d:pid:%d:node:%s:state:%s\n" : "%20s | %6d | %8d | %20s | %s\n",
               program_of(job, number), number, (int)rp_json_int(rank, "pid"), rp_json_text(host, "name"),
               rp_json_text(rank, "state"));
    }
}

static void show(pid_t pid, const rp_json *job)
{
    rp_json *hosts = rp_json_field(job, "hosts");
    int slots = 0, size = (int)rp_json_int(job, "size"), count = json_object_object_length(hosts);
    const char *state = rp_json_text(job, "state");
    RP_JSON_VALUES (host, hosts) slots += (int)rp_json_int(host, "slots");
    if (parseable)
        printf("mpirun:%d:num nodes:%d:num jobs:1\njobid:1:state:%s:slots:%d:num procs:%d\n", pid, count, state, slots,
               size);
    else printf("Information from mpirun %d: %s, %d ranks on %d hosts\n", pid, state, size, count);
    show_snapshots(job);
    if (!parseable) printf("\n%20s | %6s | %8s | %s\n", "Node Name", "State", "Slots", "Slots In Use");
    RP_JSON_VALUES (host, hosts)
        printf(parseable ? "node:%s:state:%s:slots:%d:in use:%d\n" : "%20s | %6s | %8d | %d\n",
               rp_json_text(host, "name"), rp_json_field(host, "ranks") ? "up" : "silent",
               (int)rp_json_int(host, "slots"), (int)rp_json_int(host, "count"));
    if (!parseable) printf("\n%20s | %6s | %8s | %20s | %s\n", "Process Name", "Rank", "PID", "Node", "State");
    RP_JSON_VALUES (host, hosts) show_ranks(job, host);
    if (!parseable) puts("");
}

static int ask(pid_t pid, rp_why *why)
{
    if (rp_process_state(pid) == 'T' && rp_desk_exists(pid)) /* it could not answer */
        return printf(parseable ? "mpirun:%d:suspended\n" : "Information from mpirun %d: suspended\n\n", pid) < 0;
    RP_AUTO_JSON rp_json *job = rp_ask_launcher(pid, rp_message_new("status"), NULL, why);
    if (job) show(pid, job);
    return job ? 0 : -1;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"pid", 1, NULL, 'p'},
                                            {"parseable", 0, NULL, 'P'},
                                            {"parsable", 0, NULL, 'P'},
                                            {"nodes", 0, NULL, 'n'},
                                            {"verbose", 0, NULL, 'n'},
                                            {"help", 0, NULL, 'h'},
                                            {0}};
    const char *target = NULL;
    rp_why why;
    for (int option; (option = getopt_long_only(argc, argv, "p:nvh", options, NULL)) != -1;) {
        if (option == 'h') return fputs(usage, stdout) < 0;
        if (option == '?') rp_die("see --help");
        if (option == 'p') target = optarg;
        parseable |= option == 'P';
    }
    if (target || optind < argc) {
        if (ask(rp_pid_argument(target, argv + optind), &why)) rp_die("%s", why.text);
        return 0;
    }
    RP_AUTO int *pids = rp_list_numbered_entries("/proc", &why);
    if (!pids) rp_die("%s", why.text);
    for (const int *pid = pids; *pid >= 0; pid++)
        if (rp_desk_exists(*pid) && ask(*pid, &why)) rp_say("mpirun %d: %s", *pid, why.text);
    return 0;
}
