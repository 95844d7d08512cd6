#include "mpi/cartesian.h"

#include "mpi/comm_create.h"

#include <string.h>

static int count_nodes(const rp_comm *comm, int dimensions, const int *sizes, int *nodes)
{
    if (dimensions < 0 || (dimensions && !sizes))
        return rp_error(RP_ERR_DIMS, "%d dimensions are not usable", dimensions);
    RP_TRY(rp_comm_check_kind(comm, false));
    *nodes = 1;
    for (int i = 0; i < dimensions; i++) {
        if (sizes[i] < 1) return rp_error(RP_ERR_DIMS, "dimension %d has size %d", i, sizes[i]);
        if (sizes[i] > comm->size / *nodes)
            return rp_error(RP_ERR_ARG, "the grid has more places than the communicator's %d ranks", comm->size);
        *nodes *= sizes[i];
    }
    return RP_SUCCESS;
}

int rp_cart_map(const rp_comm *comm, int dimensions, const int *sizes, int *rank)
{
    int nodes;
    RP_TRY(count_nodes(comm, dimensions, sizes, &nodes));
    *rank = comm->rank < nodes ? comm->rank : RP_UNDEFINED;
    return RP_SUCCESS;
}

/* Makes a communicator of the given ranks of `comm`, with a copy of the axes. */
static int create(rp_comm *comm, int count, const int *ranks, int dimensions, const rp_axis *axes, rp_comm **made)
{
    rp_group *group;
    RP_TRY(rp_group_select(comm->group, count, ranks, true, &group));
    int error = rp_comm_create(comm, group, made);
    rp_group_release(group);
    if (error || !*made) return error;
    rp_topology *grid = (*made)->topology = RP_NEW(rp_topology);
    *grid = (rp_topology){1,
                          RP_CART,
                          rp_zalloc(2L * dimensions, sizeof(int)),
                          NULL,
                          2 * dimensions,
                          2 * dimensions,
                          .axes = rp_memdup(axes, dimensions * sizeof *axes),
                          dimensions};
    for (int i = 0, *pair = grid->sources; i < dimensions; i++, pair += 2) rp_cart_shift(*made, i, 1, pair, pair + 1);
    grid->destinations = rp_memdup(grid->sources, 2L * dimensions * sizeof(int));
    return RP_SUCCESS;
}

int rp_cart_create(rp_comm *comm, int dimensions, const int *sizes, const int *periods, rp_comm **made)
{
    int nodes;
    RP_TRY(count_nodes(comm, dimensions, periods ? sizes : NULL, &nodes));
    RP_AUTO rp_axis *axes = rp_zalloc(dimensions, sizeof *axes);
    RP_AUTO int *ranks = rp_zalloc(nodes, sizeof *ranks);
    for (int i = 0; i < dimensions; i++) axes[i] = (rp_axis){sizes[i], periods[i] != 0};
    for (int i = 0; i < nodes; i++) ranks[i] = i;
    return create(comm, nodes, ranks, dimensions, axes, made);
}

/* `room` is the length of the caller's arrays, or 0 if one is null. */
static int check_grid(const rp_comm *comm, int room)
{
    if (!comm->topology || comm->topology->kind != RP_CART)
        return rp_error(RP_ERR_TOPOLOGY, "the communicator has no Cartesian topology");
    if (room < comm->topology->dimensions)
        return rp_error(RP_ERR_ARG, "an array is too short for %d dimensions", comm->topology->dimensions);
    return RP_SUCCESS;
}

int rp_cart_sub(rp_comm *comm, const int *remain, rp_comm **made)
{
    RP_TRY(check_grid(comm, remain ? INT32_MAX : 0));
    RP_AUTO rp_axis *axes = rp_zalloc(comm->topology->dimensions, sizeof *axes);
    RP_AUTO int *ranks = rp_zalloc(comm->size, sizeof *ranks);
    int dimensions = 0, count = 0;
    for (int i = 0; i < comm->topology->dimensions; i++)
        if (remain[i]) axes[dimensions++] = comm->topology->axes[i];
    for (int rank = 0; rank < comm->size; rank++) {
        bool with_us = true;
        for (int i = comm->topology->dimensions, theirs = rank, ours = comm->rank; i--;) {
            int size = comm->topology->axes[i].size;
            with_us &= remain[i] || theirs % size == ours % size;
            theirs /= size, ours /= size;
        }
        if (with_us) ranks[count++] = rank;
    }
    return create(comm, count, ranks, dimensions, axes, made);
}

int rp_cart_dimensions(const rp_comm *comm, int *dimensions)
{
    RP_TRY(check_grid(comm, INT32_MAX));
    *dimensions = comm->topology->dimensions;
    return RP_SUCCESS;
}

int rp_cart_coordinates(const rp_comm *comm, int rank, int room, int *coordinates)
{
    RP_TRY(check_grid(comm, coordinates ? room : 0));
    RP_TRY(rp_comm_check_rank(comm, rank, RP_ERR_RANK, "rank"));
    for (int i = comm->topology->dimensions; i--; rank /= comm->topology->axes[i].size)
        coordinates[i] = rank % comm->topology->axes[i].size;
    return RP_SUCCESS;
}

int rp_cart_get(const rp_comm *comm, int room, int *sizes, int *periods, int *coordinates)
{
    RP_TRY(rp_cart_coordinates(comm, comm->rank, sizes && periods ? room : 0, coordinates));
    for (int i = 0; i < comm->topology->dimensions; i++)
        sizes[i] = comm->topology->axes[i].size, periods[i] = comm->topology->axes[i].periodic;
    return RP_SUCCESS;
}

/* The coordinate within the axis, or -1 if it lies off the end. */
static int settle(rp_axis axis, int64_t coordinate)
{
    if (axis.periodic) return (int)((coordinate % axis.size + axis.size) % axis.size);
    return coordinate >= 0 && coordinate < axis.size ? (int)coordinate : -1;
}

int rp_cart_rank(const rp_comm *comm, const int *coordinates, int *rank)
{
    RP_TRY(check_grid(comm, coordinates ? INT32_MAX : 0));
    int result = 0;
    for (int i = 0; i < comm->topology->dimensions; i++) {
        int place = settle(comm->topology->axes[i], coordinates[i]);
        if (place < 0) return rp_error(RP_ERR_ARG, "coordinate %d is %d, which is off the grid", i, coordinates[i]);
        result = result * comm->topology->axes[i].size + place;
    }
    *rank = result;
    return RP_SUCCESS;
}

int rp_cart_shift(const rp_comm *comm, int direction, int distance, int *source, int *destination)
{
    RP_TRY(check_grid(comm, INT32_MAX));
    if (direction < 0 || direction >= comm->topology->dimensions)
        return rp_error(RP_ERR_DIMS, "the direction is %d, but the grid has %d dimensions", direction,
                        comm->topology->dimensions);
    int step = 1;
    for (int i = direction + 1; i < comm->topology->dimensions; i++) step *= comm->topology->axes[i].size;
    int here = comm->rank / step % comm->topology->axes[direction].size;
    int behind = settle(comm->topology->axes[direction], (int64_t)here - distance);
    int ahead = settle(comm->topology->axes[direction], (int64_t)here + distance);
    *source = behind < 0 ? RP_PROC_NULL : comm->rank + (behind - here) * step;
    *destination = ahead < 0 ? RP_PROC_NULL : comm->rank + (ahead - here) * step;
    return RP_SUCCESS;
}
