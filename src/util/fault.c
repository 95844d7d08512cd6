#include "util/fault.h"

#include "util/clock.h"
#include "util/file.h"
#include "util/memory.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int rp_fault(const char *site, rp_why *why)
{
    static long passes;
    const char *armed = getenv("REPRISE_FAULT");
    size_t length = strlen(site);
    if (!armed || strncmp(armed, site, length) != 0 || armed[length] != ':') return 0;
    const char *action = armed + length + 1, *nth = strchr(action, ':');
    if (++passes != (nth ? strtol(nth + 1, NULL, 10) : 1)) return 0;
    if (!strncmp(action, "kill", 4)) {
        raise(SIGKILL);
        _exit(128 + SIGKILL); /* the first process of a PID namespace cannot signal itself */
    }
    if (strncmp(action, "stall", 5) != 0) return rp_fail(why, "injected fault at %s", site);
    RP_AUTO char *flag = rp_format("%s/stall", getenv("HOME"));
    rp_write_control(flag, site);
    while (!access(flag, F_OK)) usleep(1000);
    return 0;
}
