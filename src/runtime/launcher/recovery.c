#include "runtime/launcher/recovery.h"

#include "runtime/launcher/console.h"
#include "runtime/launcher/input.h"
#include "runtime/launcher/job.h"
#include "runtime/launcher/snapshots.h"
#include "util/retry.h"

static int recoveries;

static bool has_hosts(void)
{
    RP_EACH_HOST (host, &rp_pool.all)
        if (!host->retired && !host->main) return true;
    return false;
}

bool rp_recovery_wanted(const char *why, bool host_is_out, bool running)
{
    int limit = (int)rp_json_int(rp_job.options, "recover");
    if (!has_hosts() || (!running && !recoveries)) return false;
    /* Finding out which hosts remain is part of the same recovery. */
    if (!running && host_is_out) return rp_console_say("%s; going on without that host", why), true;
    if (recoveries == limit) return false;
    rp_console_say("%s; recovering (%d of at most %d times)", why, ++recoveries, limit);
    return true;
}

int rp_recovery_rewind(rp_why *why)
{
    if (!has_hosts()) return rp_fail(why, "no host is left");
    for (int retry_count = 0; rp_snapshots_go_back(why) && !rp_snapshots_fall_back(why);)
        if (!rp_wait_for_retry(why->code == RP_ERROR_IO, &retry_count)) return -1;
    if (rp_input_rewind(rp_json_field(rp_job.manifest, "input"), why)) return -1;
    if (recoveries && rp_job.manifest) rp_console_say("going back to snapshot %d", rp_job.sequence);
    else if (recoveries) rp_console_say("there is no snapshot yet, so the job starts from its beginning");
    return 0;
}
