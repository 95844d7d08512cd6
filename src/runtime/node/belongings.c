#include "runtime/node/belongings.h"

#include "cr/files/generations.h"
#include "cr/files/stale_clients.h"
#include "cr/image.h"
#include "cr/store.h"
#include "util/memory.h"

#include <string.h>

static const rp_json *current_order;

bool rp_belongings_is_first(const rp_rank *rank)
{
    const rp_rank *first = rp_node.ranks;
    while (first < rank && !first->vacant) first++;
    return first == rank && rank->vacant;
}

static rp_json *record_of(const rp_json *order, const rp_rank *rank, rp_why *why)
{
    return rp_image_load(rp_json_text(order, "snapshot"), rank->number, why);
}

/* A job that came from a read-only place has gone on in the journal of another directory. */
static int read_scope(const rp_json *order, rp_json *changes, const char *scope, const char *only, bool optional,
                      rp_why *why)
{
    rp_history histories[] = {{rp_json_text(order, "origin"), (int)rp_json_int(order, "generation")},
                              {rp_json_text(order, "store"), 0}};
    return rp_undo_read(changes, histories, strcmp(histories[0].store, histories[1].store) != 0 ? 2 : 1, scope, only,
                        optional, why);
}

/* Those on this host's own disks, and on the disks of the hosts that its ranks were on. */
static rp_json *read_changes(const rp_json *order, bool with_shared, const char *only, rp_why *why)
{
    RP_AUTO_JSON rp_json *changes = json_object_new_object(), *hosts = json_object_new_object();
    if (rp_json_int(order, "moving")) return json_object_get(changes);
    rp_json_set(hosts, rp_node.host, true);
    for (const rp_rank *rank = rp_node.ranks; rank < rp_node.ranks + rp_node.count; rank++) {
        RP_AUTO_JSON rp_json *record = record_of(order, rank, why);
        if (!record) return NULL;
        rp_json_set(hosts, rp_json_text(record, "host"), true);
    }
    if (with_shared && read_scope(order, changes, RP_JOURNAL_SHARED, only, false, why)) return NULL;
    json_object_object_foreach (hosts, host, unused) {
        RP_AUTO char *scope = rp_generation_scope(host);
        if ((void)unused, read_scope(order, changes, scope, only, strcmp(host, rp_node.host) != 0, why)) return NULL;
    }
    RP_JSON_VALUES (change, changes) {
        int is_saved_whole =
            rp_held_is_marked(rp_json_text(order, "snapshot"), rp_json_text(change, "path"), true, why);
        if (is_saved_whole < 0) return NULL;
        if (is_saved_whole) rp_json_set(change, "optional", true);
    }
    return json_object_get(changes);
}

/* Every rank asks, so none may read the whole journal. */
static int has_change(const char *path, rp_why *why)
{
    RP_AUTO_JSON rp_json *changes = read_changes(current_order, true, path, why);
    return changes ? rp_json_field(changes, path) != NULL : -1;
}

static char *get_exchange_path(const rp_json *order)
{
    return rp_store_get_exchange_path(rp_json_text(order, "store"));
}

static int request_fences(const rp_json *order, const rp_rank *rank, rp_why *why)
{
    RP_AUTO char *exchange = get_exchange_path(order);
    RP_AUTO_JSON rp_json *record = record_of(order, rank, why);
    return record ? rp_held_request_fences(rp_json_field(record, "files"), exchange, why) : -1;
}

/* The host of rank 0 sees to the files that all hosts share. */
static int check_journal(const rp_json *order, rp_why *why)
{
    if (rp_node_rank(0) && !rp_json_int(order, "moving") &&
        rp_generations_check(rp_json_text(order, "origin"), (int)rp_json_int(order, "generation"), why))
        return -1;
    RP_AUTO_JSON rp_json *changes = read_changes(order, rp_node_rank(0), NULL, why);
    return changes ? rp_undo_check(changes, why) : -1;
}

int rp_belongings_check(const rp_json *order, const rp_rank *rank, rp_why *why)
{
    RP_AUTO_JSON rp_json *ranks = json_object_new_array();
    for (const rp_rank *each = rp_node.ranks; each < rp_node.ranks + rp_node.count; each++)
        if (each->vacant) rp_json_push(ranks, each->number);
    rp_held_origin origin = {rp_json_text(order, "snapshot"), ranks, rp_json_int(order, "moving"),
                             *rp_json_text(rp_node.launch, "home"), has_change};
    current_order = order;
    if (rp_image_check(&origin, rank->number, rp_json_text(order, "store"), why)) return -1;
    if (rp_json_int(order, "fence") && !origin.moving && request_fences(order, rank, why)) return -1;
    return rp_belongings_is_first(rank) ? check_journal(order, why) : 0;
}

static rp_rollback rollback_of(const rp_json *order)
{
    rp_rollback rollback = {.keep = rp_json_int(order, "moving") ? NULL : rp_json_text(order, "keep")};
    if (rollback.keep && rp_json_int(order, "abandons"))
        rp_generation_post(&rollback.journal, rp_json_text(order, "journal"), rp_node.host);
    return rollback;
}

int rp_belongings_undo(const rp_json *order, rp_why *why)
{
    rp_rollback rollback = rollback_of(order);
    RP_AUTO_JSON rp_json *changes = read_changes(order, rp_node_rank(0), NULL, why);
    if (!changes) return -1;
    RP_AUTO char *exchange = get_exchange_path(order);
    if (rp_node_rank(0) && rp_json_int(order, "fence") &&
        rp_fence_files(exchange, changes, rp_json_field(order, "output_paths"), why))
        return -1;
    return rp_publish_changed_directories(exchange, changes, why) ? -1 : rp_undo(&rollback, changes, why);
}

int rp_belongings_provide(const rp_json *order, rp_why *why)
{
    RP_AUTO char *exchange = get_exchange_path(order);
    if (rp_revalidate_changed_directories(exchange, why)) return -1;
    for (const rp_rank *rank = rp_node.ranks; rank < rp_node.ranks + rp_node.count; rank++) {
        RP_AUTO_JSON rp_json *record = rank->vacant ? record_of(order, rank, why) : json_object_new_object();
        if (!record || rp_held_provide(rp_json_field(record, "files"), why)) return -1;
    }
    return 0;
}

int rp_belongings_roll_back(const rp_json *order, const rp_rank *rank, rp_why *why)
{
    rp_rollback rollback = rollback_of(order);
    RP_AUTO_JSON rp_json *record = record_of(order, rank, why);
    return record ? rp_held_roll_back(rp_json_field(record, "files"), rp_json_text(order, "snapshot"), &rollback, why)
                  : -1;
}
