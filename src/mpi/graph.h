/* Graph topologies, whole and distributed, and the collectives among the neighbours of any topology. As in a Cartesian
 * one, ranks keep their order. */
#ifndef RP_MPI_GRAPH_H
#define RP_MPI_GRAPH_H

#include "mpi/coll/blocks.h"

#define RP_UNWEIGHTED ((int *)10)
#define RP_WEIGHTS_EMPTY ((int *)11)

int rp_graph_map(const rp_comm *comm, int nodes, int *rank);
int rp_graph_create(rp_comm *comm, int nodes, const int *index, const int *edges, rp_comm **made);
int rp_graph_sizes(const rp_comm *comm, int *nodes, int *edges);
int rp_graph_get(const rp_comm *comm, int index_room, int edge_room, int *index, int *edges);

/* Either of the last two may be NULL. */
int rp_graph_neighbors(const rp_comm *comm, int rank, int room, int *neighbors, int *count);

/* One end of each of some edges, and their weights or one of the two constants above. */
typedef struct {
    int count;
    int *ranks, *weights;
} rp_edges;

#define RP_EDGES(count, ranks, weights) ((rp_edges){count, (int *)(ranks), (int *)(weights)})

int rp_dist_graph_create_adjacent(rp_comm *comm, rp_edges in, rp_edges out, rp_comm **made);

/* `out.count` is the number of sources, each with as many of the destinations as its degree. */
int rp_dist_graph_create(rp_comm *comm, const int *sources, const int *degrees, rp_edges out, rp_comm **made);

int rp_dist_graph_degrees(const rp_comm *comm, int *in, int *out, int *weighted);
int rp_dist_graph_neighbors(const rp_comm *comm, rp_edges in, rp_edges out);

static inline int rp_degree(const rp_comm *comm, bool out)
{
    return !comm->topology ? 0 : out ? comm->topology->destination_count : comm->topology->source_count;
}

/* With `same_for_all`, every neighbour gets the first block. */
int rp_neighbor_exchange(const rp_blocks *out, bool same_for_all, const rp_blocks *in, rp_comm *comm, rp_form form);

#endif
