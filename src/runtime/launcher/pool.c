#include "runtime/launcher/pool.h"

#include "runtime/launcher/allocation.h"
#include "runtime/launcher/job.h"
#include "runtime/net/card.h"
#include "util/memory.h"
#include "util/params.h"
#include "util/text.h"

#include <string.h>
#include <strings.h>
#include <sys/utsname.h>

struct rp_pool rp_pool;

static rp_hostlist allocation;
static rp_json *by_name; /* the address of each host; ours is under "" */

void rp_host_set_add(rp_host_set *set, rp_host *host) { RP_APPEND(set->hosts, set->count, host); }

static const char *own_name(void)
{
    static struct utsname host;
    uname(&host);
    return host.nodename;
}

bool rp_host_is_local(const rp_listed_host *host)
{
    const char *name = host->name, *own = own_name(), *node = getenv("SLURMD_NODENAME");
    size_t shorter = RP_MIN(strlen(name), strlen(own));
    bool abbreviated = !strncasecmp(name, own, shorter) && (name[shorter] == '.' || own[shorter] == '.');
    return !host->port && (abbreviated || !strcasecmp(name, own) || !strcasecmp(name, "localhost") ||
                           (node && !strcmp(name, node)) || rp_address_is_ours(name));
}

static char *key_of(const rp_listed_host *listed)
{
    return rp_lower(rp_strdup(rp_host_is_local(listed) ? "" : listed->name));
}

static rp_host *find(const rp_listed_host *listed)
{
    RP_AUTO char *key = key_of(listed);
    return (rp_host *)(intptr_t)rp_json_int(by_name, key);
}

static rp_host *add(const rp_listed_host *listed)
{
    RP_AUTO char *key = key_of(listed);
    rp_host *host = RP_NEW(rp_host);
    *host = (rp_host){*listed, .local = !*key};
    host->listed.name = rp_strdup(strcasecmp(listed->name, "localhost") != 0 ? listed->name : own_name());
    host->listed.user = listed->user ? rp_strdup(listed->user) : NULL;
    rp_json_set(by_name, key, (intptr_t)host);
    rp_host_set_add(&rp_pool.all, host);
    return host;
}

rp_host *rp_host_annex(rp_host *host)
{
    if (!host->annex) {
        host->annex =
            rp_memdup(&(rp_host){host->listed, host->local, .main = host->main ? host->main : host}, sizeof *host);
        rp_host_set_add(&rp_pool.all, host->annex);
    }
    return host->annex;
}

/* A --host list picks from the hostfile, which picks from the allocation. */
static int read_wish(rp_hostlist *list, const char *hostfile, const char *option, rp_why *why)
{
    if (*hostfile && rp_hostlist_read_file(list, hostfile, &allocation, why)) return -1;
    if (rp_hostlist_narrow(list, &allocation, "the job's allocation", why)) return -1;
    if (!*option) return 0;
    RP_AUTO_HOSTLIST rp_hostlist within = *list;
    *list = (rp_hostlist){0};
    if (rp_hostlist_parse_option(list, option, &within, why))
        return rp_fail(why, "--host %.200s: %s", option, why->text);
    return rp_hostlist_narrow(list, &within, *hostfile ? hostfile : "the job's allocation", why);
}

static int recall_hosts(rp_hostlist *list, rp_why *why)
{
    const rp_json *hosts = rp_json_field(rp_job.manifest, "hosts");
    RP_JSON_EACH (record, rp_json_length(hosts) > 1 ? hosts : NULL) {
        rp_listed_host *host = rp_hostlist_enter(list, rp_json_text(record, "name"), why);
        if (!host) return -1;
        host->slots = (int)rp_json_int(record, "ranks");
        host->port = (int)rp_json_int(record, "port");
        if (*rp_json_text(record, "user")) host->user = rp_strdup(rp_json_text(record, "user"));
    }
    return 0;
}

/* `counted` means that another mention of a host is more slots, and not the same ones again. */
static void enlist(const rp_hostlist *list, bool counted, rp_host_set *set)
{
    bool has_local = false;
    for (const rp_listed_host *listed = list->hosts; listed < list->hosts + list->count; listed++) {
        rp_host *host = find(listed);
        if (host && counted && host->listed.slots) host->listed.slots += listed->slots;
        if (!host) host = add(listed);
        if (!host->local || !has_local) rp_host_set_add(set, host); /* this host has several names */
        has_local |= host->local;
    }
}

int rp_pool_open(rp_why *why)
{
    by_name = json_object_new_object();
    rp_pool.by_program = rp_zalloc(rp_json_length(rp_job.wishes), sizeof(rp_host_set));
    if (rp_allocation_read(&allocation, why)) return -1;
    RP_JSON_EACH (wish, rp_job.wishes) {
        const char *hostfile = rp_json_text(wish, "hostfile"), *option = rp_json_text(wish, "host");
        RP_AUTO_HOSTLIST rp_hostlist list = {0};
        if (wish_at && !*hostfile && !*option) {
            rp_pool.by_program[wish_at] = rp_pool.by_program[0];
            continue;
        }
        if (!*hostfile && !*option && !allocation.count) hostfile = rp_params.orte_default_hostfile;
        if (read_wish(&list, hostfile, option, why) || (!list.count && recall_hosts(&list, why))) return -1;
        rp_pool.implicit |= !list.count;
        if (!list.count) rp_hostlist_enter(&list, "localhost", why);
        enlist(&list, *option && !*hostfile && !allocation.count, &rp_pool.by_program[wish_at]);
    }
    return 0;
}

int rp_pool_select(const char *text, bool may_add, rp_host_set *set, rp_why *why)
{
    RP_AUTO_HOSTLIST rp_hostlist list = {0};
    if (read_wish(&list, "", text, why)) return -1;
    for (const rp_listed_host *listed = list.hosts; listed < list.hosts + list.count; listed++) {
        rp_host *host = find(listed);
        if (!host && !may_add) return rp_fail(why, "the job has no host %s; ompi-ps lists its hosts", listed->name);
        if (host && may_add && listed->stated) host->listed.slots = listed->slots;
    }
    enlist(&list, false, set);
    return 0;
}

rp_json *rp_pool_describe(void)
{
    rp_json *hosts = json_object_new_array();
    RP_EACH_HOST (host, &rp_pool.all) {
        int count = 0;
        for (const rp_host *part = host; part && !host->main; part = part->annex) count += part->count;
        if (!count) continue;
        rp_json *record = json_object_new_object();
        rp_json_set(record, "name", host->listed.name);
        rp_json_set(record, "user", host->listed.user);
        rp_json_set(record, "port", host->listed.port);
        rp_json_set(record, "ranks", count);
        rp_json_push(hosts, record);
    }
    return hosts;
}
