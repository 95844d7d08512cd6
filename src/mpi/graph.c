#include "mpi/graph.h"

#include "mpi/coll/collective.h"
#include "mpi/comm_create.h"

#include <string.h>

static int *copy_ints(const int *numbers, int count)
{
    return count ? rp_memdup(numbers, count * sizeof(int)) : rp_alloc(1);
}

static int check_kind(const rp_comm *comm, int kind)
{
    if (comm->topology && comm->topology->kind == kind) return RP_SUCCESS;
    return rp_error(RP_ERR_TOPOLOGY, "the communicator has no %sgraph topology",
                    kind == RP_GRAPH ? "" : "distributed ");
}

static int check_ranks(const int *ranks, int count, int size)
{
    if (count < 0 || (count && !ranks)) return rp_error(RP_ERR_ARG, "an array of %d ranks is not usable", count);
    for (int i = 0; i < count; i++)
        if (ranks[i] < 0 || ranks[i] >= size)
            return rp_error(RP_ERR_RANK, "rank %d is not one of the graph's %d", ranks[i], size);
    return RP_SUCCESS;
}

static int give(int *out, int room, const int *numbers, int count)
{
    if (room < 0 || (RP_MIN(room, count) && !out))
        return rp_error(RP_ERR_ARG, "an array of %d numbers is not usable", room);
    if (out) memcpy(out, numbers, RP_MIN(room, count) * sizeof(int));
    return RP_SUCCESS;
}

int rp_graph_map(const rp_comm *comm, int nodes, int *rank)
{
    RP_TRY(rp_comm_check_kind(comm, false));
    if (nodes < 0 || nodes > comm->size)
        return rp_error(RP_ERR_ARG, "a graph of %d nodes does not fit %d ranks", nodes, comm->size);
    *rank = comm->rank < nodes ? comm->rank : RP_UNDEFINED;
    return RP_SUCCESS;
}

int rp_graph_create(rp_comm *comm, int nodes, const int *index, const int *edges, rp_comm **made)
{
    int rank;
    RP_TRY(rp_graph_map(comm, nodes, &rank));
    for (int i = 0; i < nodes; i++)
        if (!index || index[i] < (i ? index[i - 1] : 0))
            return rp_error(RP_ERR_ARG, "the graph's index does not ascend");
    RP_TRY(check_ranks(edges, nodes ? index[nodes - 1] : 0, nodes));
    RP_TRY(rp_comm_split(comm, rank == RP_UNDEFINED ? RP_UNDEFINED : 0, 0, made));
    if (rank == RP_UNDEFINED) return RP_SUCCESS;
    int first = rank ? index[rank - 1] : 0, degree = index[rank] - first;
    (*made)->topology =
        rp_memdup(&(rp_topology){1, RP_GRAPH, copy_ints(edges + first, degree), copy_ints(edges + first, degree),
                                 degree, degree, .index = copy_ints(index, nodes), copy_ints(edges, index[nodes - 1])},
                  sizeof(rp_topology));
    return RP_SUCCESS;
}

int rp_graph_sizes(const rp_comm *comm, int *nodes, int *edges)
{
    RP_TRY(check_kind(comm, RP_GRAPH));
    *nodes = comm->size;
    *edges = comm->topology->index[comm->size - 1];
    return RP_SUCCESS;
}

int rp_graph_get(const rp_comm *comm, int index_room, int edge_room, int *index, int *edges)
{
    RP_TRY(check_kind(comm, RP_GRAPH));
    RP_TRY(give(index, index_room, comm->topology->index, comm->size));
    return give(edges, edge_room, comm->topology->edges, comm->topology->index[comm->size - 1]);
}

int rp_graph_neighbors(const rp_comm *comm, int rank, int room, int *neighbors, int *count)
{
    RP_TRY(check_kind(comm, RP_GRAPH));
    RP_TRY(rp_comm_check_rank(comm, rank, RP_ERR_RANK, "rank"));
    const int *index = comm->topology->index;
    int first = rank ? index[rank - 1] : 0;
    if (count) *count = index[rank] - first;
    return give(neighbors, room, comm->topology->edges + first, index[rank] - first);
}

static int check_edges(const rp_comm *comm, rp_edges edges)
{
    RP_TRY(rp_comm_check_kind(comm, false));
    RP_TRY(check_ranks(edges.ranks, edges.count, comm->size));
    for (int i = 0; edges.weights != RP_UNWEIGHTED && i < edges.count; i++)
        if (!edges.weights || edges.weights == RP_WEIGHTS_EMPTY || edges.weights[i] < 0)
            return rp_error(RP_ERR_ARG, "an edge has no weight, or a negative one");
    return RP_SUCCESS;
}

int rp_dist_graph_create_adjacent(rp_comm *comm, rp_edges in, rp_edges out, rp_comm **made)
{
    RP_TRY(check_edges(comm, in));
    RP_TRY(check_edges(comm, out));
    RP_TRY(rp_comm_create(comm, comm->group, made));
    bool weighted = in.weights != RP_UNWEIGHTED && out.weights != RP_UNWEIGHTED;
    (*made)->topology =
        rp_memdup(&(rp_topology){1, RP_DIST_GRAPH, copy_ints(in.ranks, in.count), copy_ints(out.ranks, out.count),
                                 in.count, out.count, weighted ? copy_ints(in.weights, in.count) : NULL,
                                 .destination_weights = weighted ? copy_ints(out.weights, out.count) : NULL},
                  sizeof(rp_topology));
    return RP_SUCCESS;
}

/* What one end of an edge is told. */
typedef struct {
    int end, other, weight, is_source;
} notice;

static void add_edge(rp_edges *edges, const notice *told)
{
    int count = edges->count;
    RP_APPEND(edges->ranks, count, told->other);
    RP_APPEND(edges->weights, edges->count, told->weight);
}

/* A stable sort by the rank to be told keeps parallel edges in the same order at both ends. */
static int tell_ends(rp_comm *comm, const notice *notices, int count, rp_edges ends[2])
{
    RP_AUTO int64_t *sizes = rp_zalloc(comm->size, sizeof *sizes), *filled = rp_zalloc(comm->size, sizeof *filled);
    RP_AUTO notice *sorted = rp_zalloc(count, sizeof *sorted);
    for (int i = 0; i < count; i++) sizes[notices[i].end] += sizeof(notice);
    for (int rank = 1; rank < comm->size; rank++)
        filled[rank] = filled[rank - 1] + sizes[rank - 1] / (int64_t)sizeof(notice);
    for (int i = 0; i < count; i++) sorted[filled[notices[i].end]++] = notices[i];
    RP_AUTO notice *told = NULL;
    RP_TRY(rp_exchange_bytes(sorted, sizes, (void **)&told, filled, comm));
    const notice *next = told;
    for (int rank = 0; rank < comm->size; rank++)
        for (int64_t left = filled[rank]; left; left -= sizeof(notice), next++) add_edge(&ends[next->is_source], next);
    return RP_SUCCESS;
}

int rp_dist_graph_create(rp_comm *comm, const int *sources, const int *degrees, rp_edges out, rp_comm **made)
{
    int source_count = out.count, count = 0;
    RP_TRY(check_ranks(sources, source_count, comm->size));
    RP_TRY(check_ranks(degrees, source_count, INT32_MAX));
    out.count = 0;
    for (int i = 0; i < source_count; i++) out.count += degrees[i];
    RP_TRY(check_edges(comm, out));
    RP_AUTO notice *notices = rp_zalloc(2L * out.count, sizeof *notices);
    for (int i = 0, edge = 0; i < source_count; i++) {
        for (int end = edge + degrees[i]; edge < end; edge++) {
            int weight = out.weights == RP_UNWEIGHTED ? 1 : out.weights[edge];
            notices[count++] = (notice){sources[i], out.ranks[edge], weight, true};
            notices[count++] = (notice){out.ranks[edge], sources[i], weight, false};
        }
    }
    rp_edges ends[2] = {{0}};
    int error = tell_ends(comm, notices, count, ends);
    int *lists[] = {ends[0].ranks, ends[0].weights, ends[1].ranks, ends[1].weights};
    if (out.weights == RP_UNWEIGHTED) ends[0].weights = RP_UNWEIGHTED;
    if (!error) error = rp_dist_graph_create_adjacent(comm, ends[0], ends[1], made);
    for (size_t i = 0; i < RP_LENGTH(lists); i++)
        free(lists[i]); /* NOLINT(clang-analyzer-unix.Malloc): none is a constant */
    return error;
}

int rp_dist_graph_degrees(const rp_comm *comm, int *in, int *out, int *weighted)
{
    RP_TRY(check_kind(comm, RP_DIST_GRAPH));
    *in = rp_degree(comm, false), *out = rp_degree(comm, true), *weighted = comm->topology->source_weights != NULL;
    return RP_SUCCESS;
}

static int give_edges(rp_edges out, const int *ranks, const int *weights, int count)
{
    bool wanted = weights && out.weights != RP_UNWEIGHTED && out.weights != RP_WEIGHTS_EMPTY;
    if (wanted) RP_TRY(give(out.weights, out.count, weights, count));
    return give(out.ranks, out.count, ranks, count);
}

int rp_dist_graph_neighbors(const rp_comm *comm, rp_edges in, rp_edges out)
{
    RP_TRY(check_kind(comm, RP_DIST_GRAPH));
    const rp_topology *graph = comm->topology;
    RP_TRY(give_edges(in, graph->sources, graph->source_weights, graph->source_count));
    return give_edges(out, graph->destinations, graph->destination_weights, graph->destination_count);
}

/* On a grid, what goes down an axis arrives from above, even where both neighbours are one rank. */
int rp_neighbor_exchange(const rp_blocks *out, bool same_for_all, const rp_blocks *in, rp_comm *comm, rp_form form)
{
    const rp_topology *near = comm->topology;
    if (!near) return rp_error(RP_ERR_TOPOLOGY, "the communicator has no topology");
    if (near->destination_count) RP_TRY(rp_blocks_check(out, near->destination_count));
    if (near->source_count) RP_TRY(rp_blocks_check(in, near->source_count));
    rp_schedule *schedule = rp_schedule_new(comm, form);
    for (int i = 0; i < near->destination_count; i++)
        rp_plan_send(schedule, rp_block_of(out, same_for_all ? 0 : i), near->destinations[i]);
    for (int i = 0; i < near->source_count; i++) {
        int at = near->kind == RP_CART ? i ^ 1 : i;
        rp_plan_receive(schedule, rp_block_of(in, at), near->sources[at]);
    }
    return rp_schedule_launch(schedule, NULL);
}
