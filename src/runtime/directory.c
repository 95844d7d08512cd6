#include "runtime/directory.h"

#include "util/list.h"

#include <stdbool.h>

typedef struct {
    rp_item item;
    rp_located *found;
    void *context;
} asker;

static rp_json *places; /* by rank */
static rp_json *queues; /* by rank: the address of a list of askers */

static rp_list *queue_for(const char *rank) { return (rp_list *)(intptr_t)rp_json_int(queues, rank); }

void rp_directory_find(int rank, void (*ask)(int rank), rp_located *found, void *context)
{
    RP_AUTO char *key = rp_format("%d", rank);
    if (rp_json_field(places, key)) return found(context, rp_json_field(places, key));
    if (!queues) queues = json_object_new_object();
    rp_list *queue = queue_for(key) ? queue_for(key) : RP_NEW(rp_list);
    bool first = !queue->first;
    rp_json_set(queues, key, (intptr_t)queue);
    rp_list_append(queue, rp_memdup(&(asker){.found = found, .context = context}, sizeof(asker)));
    if (first) ask(rank);
}

void rp_directory_learn(rp_json *place)
{
    if (!places) places = json_object_new_object();
    RP_JSON_EACH (rank, rp_json_field(place, "ranks")) {
        RP_AUTO char *key = rp_format("%d", json_object_get_int(rank));
        RP_AUTO rp_list *queue = queue_for(key);
        rp_json_set(places, key, json_object_get(place));
        if (!queue) continue;
        json_object_object_del(queues, key);
        for (asker *each; (each = (asker *)rp_list_take(queue)); free(each)) each->found(each->context, place);
    }
}

void rp_directory_forget(void) { places = (json_object_put(places), NULL); }
