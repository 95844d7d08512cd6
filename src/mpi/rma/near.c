#include "mpi/rma/near.h"

#include "mpi/engine.h"
#include "mpi/rma/segment.h"
#include "util/clock.h"
#include "util/cpu.h"
#include "util/movable.h"
#include "util/params.h"

#include <sched.h>
#include <sys/shm.h>

enum { GUARD_ROOM = 2 * RP_CACHE_LINE, MOST_SEGMENTS = 16, OWNER_PATIENCE = 1 /* second */ };

typedef struct {
    rp_movable movable;
    const rp_win *window; /* these two say whose it is */
    int64_t owner;
    rp_guard guard;
} header;

static rp_list windows;
static int64_t bytes_in_use;
static int segments_in_use;

static int64_t own_bytes(const rp_win *window) { return window->shared ? 0 : window->parts[window->comm->rank].size; }

char *rp_near_open(rp_win *window, int64_t size)
{
    rp_list_append(&windows, &window->item);
    bool wanted = window->flavor == RP_WIN_FLAVOR_ALLOCATE || window->flavor == RP_WIN_FLAVOR_SHARED;
    if (!wanted || window->comm->size == 1 || !rp_engine.has_neighbours || segments_in_use == MOST_SEGMENTS ||
        size >= rp_params.osc_shared_limit - bytes_in_use)
        return NULL;
    int id;
    char *segment = rp_segment_new(GUARD_ROOM + size, &id);
    if (!segment) return NULL;
    bytes_in_use += size, segments_in_use++;
    header *head = (void *)segment;
    *head = (header){{RP_MOVABLE_MAGIC, id}, window, .owner = rp_group_member(window->comm->group, window->comm->rank)};
    window->parts[window->comm->rank].segment = head;
    window->parts[window->comm->rank].segment_id = id;
    window->guard = &head->guard;
    return segment + GUARD_ROOM;
}

static void let_go(rp_win *window)
{
    for (rp_partner *partner = window->partners; partner < window->partners + window->comm->size; partner++) {
        if (partner->guard && partner->guard != window->guard) shmdt(RP_CONTAINER(partner->guard, header, guard));
        if (partner->looked_at) partner->looked_at = 0, partner->guard = NULL, partner->memory = NULL;
    }
}

void rp_near_let_go(void)
{
    RP_EACH (item, &windows) let_go(RP_CONTAINER(item, rp_win, item));
}

void rp_near_close(rp_win *window)
{
    let_go(window);
    rp_list_remove(&windows, &window->item);
    if (window->guard == &window->own_guard) return;
    bytes_in_use -= own_bytes(window), segments_in_use--;
    shmdt(RP_CONTAINER(window->guard, header, guard));
}

static header *attach(const rp_part *part, int owner)
{
    header *head = shmat((int)part->segment_id, NULL, 0);
    if (head == (void *)-1) return NULL;
    if (head->movable.magic == RP_MOVABLE_MAGIC && head->window == part->window && head->owner == owner) return head;
    return shmdt(head), NULL;
}

/* The owner may be a moment later than we are in attaching its transports. */
static bool read_id(rp_part *part, rp_link *link)
{
    rp_window there = rp_fabric_expose(part->segment);
    for (double start = rp_now(); link->copy && rp_now() - start < OWNER_PATIENCE; sched_yield()) {
        rp_copied outcome =
            link->copy(link, false, &part->segment_id, &there, offsetof(rp_movable, id), sizeof(int64_t));
        if (outcome != RP_COPY_LATER) return outcome == RP_COPY_DONE;
    }
    return false;
}

/* After a restart the ID that we know may be another's, and the owner's memory has the new one. */
static header *find(rp_part *part, int owner)
{
    rp_link *link = rp_fabric_link(owner);
    if (!link->is_local) return NULL;
    header *head = attach(part, owner);
    return head || !read_id(part, link) ? head : attach(part, owner);
}

void rp_near_look(rp_win *window, int rank)
{
    rp_partner *partner = &window->partners[rank];
    rp_part *part = &window->parts[rank];
    partner->looked_at = rp_fabric.epoch;
    if (rank == window->comm->rank) {
        partner->guard = window->guard, partner->memory = part->base;
    } else if (part->segment && !partner->guard) {
        header *head = find(part, rp_group_member(window->comm->group, rank));
        if (head) partner->guard = &head->guard, partner->memory = (char *)head + GUARD_ROOM;
    }
    if (window->shared) partner->memory = window->shared + window->shared_offsets[rank];
}
