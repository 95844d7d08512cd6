#include "runtime/launcher/census.h"

#include "cr/store.h"
#include "runtime/launcher/checkpoints.h"
#include "runtime/launcher/hosts.h"
#include "runtime/launcher/job.h"
#include "runtime/launcher/placement.h"
#include "runtime/loop.h"
#include "util/memory.h"

/* A host that is silent is shown without its ranks. */
static const double PATIENCE = 3;

static struct {
    rp_channel **tools;
    int tool_count, missing, number;
    rp_json *hosts; /* by id */
    struct event *overdue;
} census;

static void answer(void *unused)
{
    (void)unused;
    RP_AUTO_JSON rp_json *report = RP_MESSAGE("done", "state", rp_job.stopped ? "stopped" : rp_checkpoints_activity());
    RP_AUTO int *sequences = rp_job.store ? rp_store_list(rp_job.store, &(rp_why){0}) : NULL;
    int count = 0;
    while (sequences && sequences[count] >= 0) count++;
    rp_json_set(report, "size", rp_job.size);
    rp_json_set(report, "programs", json_object_get(rp_job.programs));
    rp_json_set(report, "reference", rp_job.reference);
    rp_json_set(report, "snapshots", rp_json_from_ints(sequences, count));
    rp_json_set(report, "hosts", census.hosts);
    census.hosts = NULL;
    rp_event_free(&census.overdue);
    for (int i = 0; i < census.tool_count; i++)
        if (census.tools[i]) rp_channel_send(census.tools[i], json_object_get(report));
    free(census.tools);
    census.tools = NULL;
    census.tool_count = 0;
}

void rp_census_serve(const rp_mail *mail)
{
    RP_APPEND(census.tools, census.tool_count, mail->channel);
    if (census.hosts) return;
    census.hosts = json_object_new_object();
    census.missing = 0;
    RP_EACH_HOST (host, &rp_pool.all) {
        if (!host->id || !host->count) continue;
        RP_AUTO char *key = rp_format("%d", host->id);
        rp_json *record = json_object_new_object();
        rp_json_set(record, "name", host->listed.name);
        rp_json_set(record, "slots", rp_host_slots(host));
        rp_json_set(record, "count", host->count);
        rp_json_set(census.hosts, key, record);
        census.missing++;
    }
    rp_timer_start(census.overdue = rp_timer_new(answer, NULL), census.missing ? PATIENCE : 0);
    rp_hosts_broadcast(RP_MESSAGE("census", "number", ++census.number));
}

void rp_census_count(const rp_mail *mail)
{
    RP_AUTO char *key = rp_format("%d", (int)rp_json_int(mail->record, "host"));
    rp_json *host = rp_json_field(census.hosts, key);
    if (!host || rp_json_int(mail->record, "number") != census.number) return;
    rp_json_set(host, "ranks", json_object_get(rp_json_field(mail->record, "ranks")));
    if (!--census.missing) answer(NULL);
}

void rp_census_forget(rp_channel *tool)
{
    for (int i = 0; i < census.tool_count; i++)
        if (census.tools[i] == tool) census.tools[i] = NULL;
}
