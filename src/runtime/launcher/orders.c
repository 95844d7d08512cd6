#include "runtime/launcher/orders.h"

#include "cr/pids.h"
#include "runtime/channel.h"
#include "runtime/launcher/history.h"
#include "runtime/launcher/home.h"
#include "runtime/launcher/job.h"
#include "runtime/launcher/snapshots.h"
#include "runtime/net/handshake.h"
#include "util/memory.h"
#include "util/params.h"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

/* Variables that describe the host or the login session, and those that srun sets for each node. */
#define STAYS_HERE                                                                                                     \
    "@(HOST|HOSTNAME|HOME|USER|LOGNAME|MAIL|DISPLAY|XAUTHORITY|TMPDIR|PWD|OLDPWD|SHLVL|_|KRB5CCNAME|SSH_*|DBUS_*|"     \
    "XDG_@(RUNTIME_DIR|SESSION_*)|SLURM*|@(CUDA|ROCR|HIP)_VISIBLE_DEVICES)=*"

rp_json *rp_orders_briefing(void)
{
    char secret[RP_TOKEN_SIZE];
    RP_AUTO char *settings = rp_params_dump(RP_FROM_SYSTEM_FILE);
    rp_json *briefing = json_object_new_object();
    rp_token_new(secret);
    rp_json_set(briefing, "version", RP_CHANNEL_RELEASE);
    rp_json_set(briefing, "secret", (char *)secret);
    rp_json_set(briefing, "settings", settings);
    rp_json_set(briefing, "checkpointable", rp_job.checkpointable);
    rp_json_set(briefing, "signal", rp_json_int(rp_job.options, "signal"));
    rp_json_set(briefing, "group", rp_snapshots_group());
    rp_json_set(briefing, "fenced", rp_json_int(rp_job.options, "recover") > 0);
    return briefing;
}

static rp_json *environment(void)
{
    rp_json *settings = json_object_new_array();
    for (char **setting = environ; *setting; setting++)
        if (fnmatch(STAYS_HERE, *setting, FNM_EXTMATCH)) rp_json_push(settings, *setting);
    return settings;
}

static uint32_t get_pid_seed(void)
{
    static uint32_t seed;
    if (!seed) seed = rp_pids_draw_seed();
    return seed;
}

rp_json *rp_orders_launch(bool guest, bool spread, rp_why *why)
{
    RP_AUTO_JSON rp_json *launch = RP_MESSAGE("launch", "size", rp_job.size);
    RP_AUTO char *overrides = rp_params_dump(RP_FROM_DEFAULT);
    mode_t mask = umask(0);
    umask(mask);
    rp_json_set(launch, "programs", json_object_get(rp_job.programs));
    rp_json_set(launch, "policy", json_object_get(rp_job.options));
    rp_json_set(launch, "tag_output", rp_json_int(rp_job.options, "tag_output"));
    rp_json_set(launch, "report_bindings", rp_job.report_bindings);
    rp_json_set(launch, "restarting", guest || rp_job.manifest);
    rp_json_set(launch, "guest", guest);
    rp_json_set(launch, "overrides", rp_job.manifest ? overrides : "");
    rp_json_set(launch, "umask", mask);
    rp_json_set(launch, "pid_seed", get_pid_seed());
    rp_json_set(launch, "journal", rp_history_generation());
    rp_home_direct(launch);
    if (spread) rp_json_set(launch, "environment", environment());
    if (spread && rp_job.checkpointable) {
        static char token[RP_TOKEN_SIZE];
        if (!*token) rp_token_new(token);
        if (rp_snapshots_mark(token, why)) return NULL;
        rp_json_set(launch, "store", rp_job.store);
        rp_json_set(launch, "store_mark", (char *)token);
    }
    return json_object_get(launch);
}

rp_json *rp_orders_seats(const rp_host *host)
{
    rp_json *seats = RP_MESSAGE("seats", "ranks", rp_json_from_ints(host->ranks, host->count));
    int machine = 0;
    for (const rp_host *part = host->main ? host->main : host; part; machine += part->count, part = part->annex)
        if (part == host) rp_json_set(seats, "first_seat", machine);
    rp_json_set(seats, "machine_ranks", machine);
    rp_json_set(seats, "ranks_before", host->ranks_before);
    return seats;
}
