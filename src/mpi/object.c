#include "mpi/object.h"

#include "util/memory.h"

#include <string.h>

static rp_object *first_table[2 * RP_FIRST_DYNAMIC_ID];
static size_t capacity = RP_LENGTH(first_table);
static int *free_ids; /* as long as the table */
static size_t free_count;

struct rp_objects rp_objects = {first_table, RP_FIRST_DYNAMIC_ID};

void rp_object_predefine(rp_object *object, rp_kind kind, int id)
{
    *object = (rp_object){.kind = kind, .id = id, .references = 1};
    rp_objects.table[id] = object;
}

static int fresh_id(void)
{
    if (rp_objects.count == capacity) {
        if (capacity > INT32_MAX / 2)
            rp_die("more than %zu MPI objects are alive; free those no longer used", capacity);
        /* The old table is left alone: a thread outside the gate may be reading it. */
        rp_objects.table = memcpy(rp_zalloc(2 * capacity, sizeof(void *)), rp_objects.table, capacity * sizeof(void *));
        capacity *= 2;
        free(free_ids);
        free_ids = NULL;
    }
    if (!free_ids) free_ids = rp_alloc(capacity * sizeof *free_ids);
    return (int)rp_objects.count++;
}

void rp_object_register(rp_object *object, rp_kind kind)
{
    rp_object_predefine(object, kind, free_count ? free_ids[--free_count] : fresh_id());
}

void rp_object_unregister(rp_object *object)
{
    rp_objects.table[object->id] = NULL;
    free_ids[free_count++] = object->id;
}

void rp_object_withdraw(int id) { rp_objects.table[id] = NULL; }
