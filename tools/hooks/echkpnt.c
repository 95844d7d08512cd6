/* echkpnt.reprise: LSF's checkpoint method. */
#include "hooks/task.h"

#include "ckpt/request.h"
#include "util/memory.h"

#include <signal.h>
#include <stdbool.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const char *then = "continue", *directory = getenv("LSB_CHKPNT_DIR");
    bool ends = false;
    for (int option; (option = getopt(argc, argv, "cfksd:xV")) != -1;) {
        if (option == 'k') then = "term", ends = true;
        if (option == 's') then = "stop";
        if (option == 'd') directory = optarg;
        if (option == 'V') return rp_say("Reprise " PACKAGE_VERSION), 0;
        if (option == '?') directory = NULL, optind = argc;
    }
    if (!directory || optind != argc - 1) rp_die("usage: echkpnt.reprise [-c] [-f] [-k | -s] [-d DIRECTORY] [-x] PGID");
    rp_why why;
    pid_t group = rp_pid_argument(NULL, argv + optind);
    RP_AUTO char *snapshots = rp_task_checkpoint(group, then, &why);
    if (!snapshots || rp_task_store_reference(directory, snapshots, &why)) rp_die("%s", why.text);
    if (ends && group > 1 && group != getpgrp())
        kill(-group, SIGKILL); /* the script must not go on as if it were done */
    return 0;
}
