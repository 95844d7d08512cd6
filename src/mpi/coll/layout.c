#include "mpi/coll/layout.h"

#include "mpi/coll/collective.h"
#include "mpi/engine.h"
#include "runtime/client.h"

enum { CALLS_PER_SURVEY = 1024 };

static rp_layout *layout_of(int *places, int rank, int size)
{
    rp_layout *made = rp_zalloc(1, sizeof *made + (size + 1L) * sizeof(int));
    made->references = 1;
    made->place = places[rank];
    for (int i = 0; i < size; i++) {
        if (!i || places[i] != places[i - 1]) made->starts[made->count++] = i;
        if (i == rank) made->own = made->count - 1;
        made->crowded |= places[i] & 1;
    }
    made->starts[made->count] = size;
    qsort(places, size, sizeof *places, rp_compare_ints);
    made->spread = RP_SPREAD_ONE_PER_HOST | (made->count == 1 ? RP_SPREAD_ONE_HOST : 0);
    for (int i = 1; i < size; i++)
        if (places[i] == places[i - 1]) made->spread &= ~RP_SPREAD_ONE_PER_HOST;
    return rp_resize(made, sizeof *made + (made->count + 1L) * sizeof(int));
}

int rp_layout_survey(rp_comm *comm)
{
    int place = 2 * (rp_engine.has_neighbours ? rp_engine.host_leader : rp_client_rank()) + rp_engine.crowded;
    int64_t moved = !comm->layout || comm->layout->place != place;
    comm->calls_to_survey = CALLS_PER_SURVEY;
    if (comm->layout) RP_TRY(rp_combine_numbers(&moved, 1, RP_ID_MAX, comm));
    if (!moved) return RP_SUCCESS;
    RP_AUTO int *places = rp_alloc(comm->size * sizeof place);
    RP_TRY(
        rp_allgather(RP_BYTES(&place, sizeof place), RP_BLOCKS(places, sizeof place, rp_byte), comm, RP_FORM_BLOCKING));
    rp_layout_release(comm->layout);
    comm->layout = layout_of(places, comm->rank, comm->size);
    return RP_SUCCESS;
}
