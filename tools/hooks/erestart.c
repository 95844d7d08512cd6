/* erestart.reprise: tells LSF the command that restarts a job. */
#include "hooks/task.h"

#include "util/file.h"
#include "util/memory.h"
#include "util/text.h"

#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    bool usable = true;
    for (int option; (option = getopt(argc, argv, "cfV")) != -1; usable &= option != '?')
        if (option == 'V') return rp_say("Reprise " PACKAGE_VERSION), 0;
    if (!usable || optind != argc - 1) rp_die("usage: erestart.reprise [-c] [-f] DIRECTORY");
    rp_why why;
    RP_AUTO char *snapshots = rp_task_load_reference(argv[optind], &why), *program = rp_task_restarter();
    if (!snapshots) rp_die("%s", why.text);
    RP_AUTO char *first = rp_shell_word(program), *second = rp_shell_word(snapshots);
    RP_AUTO char *line = rp_format("LSB_RESTART_CMD=%s %s\n", first, second),
                 *path = rp_format("%s/.restart_cmd", argv[optind]);
    if (rp_replace_file(path, line, strlen(line), &why)) rp_die("%s", why.text);
    return 0;
}
