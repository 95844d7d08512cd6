#include "mpi/rma/window.h"

#include "mpi/coll/collective.h"
#include "mpi/comm_create.h"
#include "mpi/device.h"
#include "mpi/rma/near.h"
#include "mpi/rma/segment.h"
#include "mpi/rma/target.h"
#include "mpi/world.h"

#include <string.h>

static void destroy(rp_win *window)
{
    if (window->flavor == RP_WIN_FLAVOR_ALLOCATE && window->guard == &window->own_guard)
        free(window->parts[window->comm->rank].base);
    rp_near_close(window);
    if (window->shared) rp_segment_release(window->shared);
    for (int rank = 0; rank < window->comm->size; rank++) free(window->partners[rank].visit);
    rp_comm_release(window->comm);
    rp_info_free(window->hints);
    free(window->parts), free(window->partners), free(window->shared_offsets), free(window->regions);
    free(window->touched), free(window->holder.name), free(window);
}

static int share(rp_win *window, int64_t size, void **base)
{
    rp_comm *comm = window->comm;
    int64_t *offsets = window->shared_offsets = rp_zalloc(comm->size + 1, sizeof *offsets);
    RP_TRY(rp_allgather(RP_BYTES(&size, sizeof size), RP_BLOCKS(offsets + 1, sizeof size, rp_byte), comm,
                        RP_FORM_BLOCKING));
    for (int rank = 0; rank < comm->size; rank++) offsets[rank + 1] += offsets[rank];
    RP_TRY(rp_segment_make(offsets[comm->size], comm, &window->shared));
    *base = window->shared + offsets[comm->rank];
    return RP_SUCCESS;
}

/* Another rank may send an access as soon as it knows of our part. */
static int set_up(rp_win *window, void **base, int64_t size, int64_t unit)
{
    rp_comm *comm = window->comm;
    rp_part *own = &window->parts[comm->rank];
    bool allocating = window->flavor == RP_WIN_FLAVOR_ALLOCATE;
    window->guard = &window->own_guard;
    char *near = rp_near_open(window, allocating ? size : 0);
    if (allocating && !(*base = near)) RP_TRY(rp_alloc_mem(size, base));
    if (window->flavor == RP_WIN_FLAVOR_SHARED) RP_TRY(share(window, size, base));
    *own = (rp_part){window, *base, size, unit, own->segment, own->segment_id, rp_is_device_memory(*base)};
    rp_target_listen();
    return rp_allgather(RP_BYTES(RP_IN_PLACE, 0), RP_BLOCKS(window->parts, sizeof *own, rp_byte), comm,
                        RP_FORM_BLOCKING);
}

int rp_win_make(int flavor, void **base, int64_t size, int64_t unit, const rp_info *info, rp_comm *comm,
                rp_win **window)
{
    if (size < 0) return rp_error(RP_ERR_SIZE, "the window's size is negative");
    if (unit < 1) return rp_error(RP_ERR_DISP, "the displacement unit is not positive");
    if (flavor == RP_WIN_FLAVOR_CREATE && size && !*base) return rp_error(RP_ERR_ARG, "the window's base is null");
    rp_comm *own;
    RP_TRY(rp_comm_create_hidden(comm, &own));
    rp_win *made = RP_NEW(rp_win);
    *made = (rp_win){.comm = own,
                     .flavor = flavor,
                     .answers = {0, unit, size, rp_face_constant(RP_GROUP_FLAVOR, flavor),
                                 rp_face_constant(RP_GROUP_MODEL, RP_WIN_UNIFIED)},
                     rp_zalloc(own->size, sizeof(rp_part)),
                     rp_zalloc(own->size, sizeof(rp_partner))};
    made->touched = rp_alloc(own->size * sizeof *made->touched);
    int error = set_up(made, base, size, unit);
    if (error) return destroy(made), error;
    made->errhandler = rp_retain(&rp_errors_are_fatal);
    rp_hints_set(&made->hints, info, RP_WIN_HINTS);
    rp_object_register(&made->holder.object, RP_KIND_WIN);
    rp_progress_demand(1);
    *window = made;
    return RP_SUCCESS;
}

int rp_win_free(rp_win *window)
{
    if (window->locks || window->locked_all || window->started || window->exposure || window->touched_count)
        return rp_error(RP_ERR_RMA_SYNC, "the window has an epoch that has not been ended");
    RP_TRY(rp_attributes_clear(&window->holder));
    RP_TRY(rp_barrier(window->comm, RP_FORM_BLOCKING));
    while (rp_target_is_busy(window)) rp_progress_turn();
    rp_progress_demand(-1);
    rp_object_unregister(&window->holder.object);
    rp_errhandler_release(window->errhandler);
    destroy(window);
    return RP_SUCCESS;
}

static int check_dynamic(const rp_win *window)
{
    return window->flavor == RP_WIN_FLAVOR_DYNAMIC ? RP_SUCCESS
                                                   : rp_error(RP_ERR_RMA_FLAVOR, "the window is not a dynamic one");
}

/* The number of regions that start at or below an address. They ascend. */
static int regions_up_to(const rp_win *window, const char *address)
{
    int low = 0;
    for (int high = window->region_count; low < high;) {
        int middle = (low + high) / 2;
        if (window->regions[middle].start <= address) low = middle + 1;
        else high = middle;
    }
    return low;
}

int rp_win_attach(rp_win *window, void *base, int64_t size)
{
    RP_TRY(check_dynamic(window));
    if (size < 0) return rp_error(RP_ERR_SIZE, "the size is negative");
    rp_region added = {base, (char *)base + size};
    int at = regions_up_to(window, base);
    if (size && ((at && window->regions[at - 1].end > added.start) ||
                 (at < window->region_count && window->regions[at].start < added.end)))
        return rp_error(RP_ERR_RMA_ATTACH, "some of that memory is attached already");
    RP_APPEND(window->regions, window->region_count, added);
    memmove(window->regions + at + 1, window->regions + at, (window->region_count - 1 - at) * sizeof added);
    window->regions[at] = added;
    return RP_SUCCESS;
}

int rp_win_detach(rp_win *window, const void *base)
{
    RP_TRY(check_dynamic(window));
    int after = regions_up_to(window, base);
    if (!after || window->regions[after - 1].start != base)
        return rp_error(RP_ERR_BASE, "no memory is attached at that address");
    memmove(window->regions + after - 1, window->regions + after, (window->region_count-- - after) * sizeof(rp_region));
    return RP_SUCCESS;
}

bool rp_win_covers(const rp_win *window, const char *start, const char *end)
{
    int at = regions_up_to(window, start) - 1;
    while (at > 0 && window->regions[at].start == window->regions[at].end) at--;
    for (; at >= 0 && at < window->region_count && window->regions[at].start <= start; at++)
        if ((start = RP_MAX(start, window->regions[at].end)) >= end) return true;
    return false;
}

/* Of a window that is not shared, only a rank's own part can be reached. */
int rp_win_query(const rp_win *window, int rank, int64_t *size, int64_t *unit, void **base)
{
    if (window->flavor == RP_WIN_FLAVOR_DYNAMIC)
        return rp_error(RP_ERR_RMA_FLAVOR, "a dynamic window has no parts to ask about");
    if (rank == RP_PROC_NULL)
        for (rank = 0; rank < window->comm->size - 1 && !window->parts[rank].size;) rank++;
    RP_TRY(rp_comm_check_rank(window->comm, rank, RP_ERR_RANK, "rank"));
    bool reached = window->shared || rank == window->comm->rank;
    *size = reached ? window->parts[rank].size : 0;
    *unit = window->parts[rank].unit;
    *base = !*size ? NULL : window->shared ? window->shared + window->shared_offsets[rank] : window->parts[rank].base;
    return RP_SUCCESS;
}

int rp_win_attribute(const rp_win *window, int key, void **value, int *found)
{
    if (key == RP_WIN_BASE) return *value = window->parts[window->comm->rank].base, *found = true, RP_SUCCESS;
    if (key > RP_WIN_BASE && key <= RP_WIN_MODEL)
        return rp_attribute_give(&window->answers[key - RP_WIN_BASE], value, found);
    return rp_attribute_get(&window->holder, key, value, found);
}
