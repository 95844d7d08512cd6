/* ompi-migrate: moves ranks of a running job to other hosts. */
#include "ckpt/request.h"
#include "cr/step.h"
#include "runtime/channel.h"
#include "util/memory.h"

#include <getopt.h>
#include <stdio.h>

static const char usage[] = "Usage: ompi-migrate [--off HOSTS] [--ranks RANKS] [--onto HOSTS] PID\n\n"
                            "Moves ranks of the job whose mpirun or ompi-restart has that PID.\n"
                            "  -x, --off HOSTS    move all ranks off these hosts, and leave them\n"
                            "  -r, --ranks RANKS  move these ranks, as in 0,4-7\n"
                            "  -t, --onto HOSTS   where to, as in a,b:4 (default: the job's other hosts)\n"
                            "  -v, --verbose      show progress\n";

static void show_step(int step) { rp_say("%s", rp_step_name(step)); }

static void extend(rp_json *request, const char *key)
{
    RP_AUTO char *list =
        rp_format("%s%s%s", rp_json_text(request, key), rp_json_field(request, key) ? "," : "", optarg);
    rp_json_set(request, key, list);
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"off", 1, NULL, 'x'},
                                            {"ranks", 1, NULL, 'r'},
                                            {"onto", 1, NULL, 't'},
                                            {"hnp-pid", 1, NULL, 'P'},
                                            {"verbose", 0, NULL, 'v'},
                                            {"help", 0, NULL, 'h'},
                                            {0}};
    rp_json *request = rp_message_new("migrate");
    const char *target = NULL;
    bool verbose = false;
    for (int option; (option = getopt_long_only(argc, argv, "x:r:t:vh", options, NULL)) != -1;) {
        switch (option) {
        case 'x': extend(request, "off"); break;
        case 'r': extend(request, "ranks"); break;
        case 't': extend(request, "onto"); break;
        case 'P': target = optarg; break;
        case 'v': verbose = true; break;
        case 'h': return fputs(usage, stdout) < 0;
        default: rp_die("see --help");
        }
    }
    if (!*rp_json_text(request, "off") && !*rp_json_text(request, "ranks"))
        rp_die("say what to move, with --off or --ranks");
    rp_why why;
    RP_AUTO_JSON rp_json *done =
        rp_ask_launcher(rp_pid_argument(target, argv + optind), request, verbose ? show_step : NULL, &why);
    if (!done) rp_die("%s", why.text);
    RP_JSON_EACH (move, rp_json_field(done, "moves"))
        printf("Moved to %s: ranks %s\n", rp_json_text(move, "host"), rp_json_text(move, "ranks"));
    return 0;
}
