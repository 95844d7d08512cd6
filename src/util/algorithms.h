/* The collectives that can be tuned and their algorithms, with Open MPI's names and numbers. Algorithm 0 leaves the
 * choice to Reprise, and two_level is its own. */
#ifndef RP_UTIL_ALGORITHMS_H
#define RP_UTIL_ALGORITHMS_H

/* clang-format off */
#define RP_COLLECTIVES(X) \
    X(allgather, 0) X(allgatherv, 1) X(allreduce, 2) X(alltoall, 3) X(alltoallv, 4) X(barrier, 6) X(bcast, 7) \
    X(exscan, 8) X(gather, 9) X(reduce, 11) X(reduce_scatter, 12) X(reduce_scatter_block, 13) X(scan, 14) X(scatter, 15)

#define RP_OF_allgather(X, c) X(c, linear) X(c, bruck) X(c, recursive_doubling) X(c, ring) X(c, neighbor) \
    X(c, two_proc) X(c, sparbit) X(c, direct_messaging) X(c, two_level)
#define RP_OF_allgatherv(X, c) X(c, default) X(c, bruck) X(c, ring) X(c, neighbor) X(c, two_proc) X(c, sparbit) \
    X(c, two_level)
#define RP_OF_allreduce(X, c) X(c, basic_linear) X(c, nonoverlapping) X(c, recursive_doubling) X(c, ring) \
    X(c, segmented_ring) X(c, rabenseifner) X(c, allgather_reduce) X(c, two_level)
#define RP_OF_alltoall(X, c) X(c, linear) X(c, pairwise) X(c, modified_bruck) X(c, linear_sync) X(c, two_proc)
#define RP_OF_alltoallv(X, c) X(c, basic_linear) X(c, pairwise)
#define RP_OF_barrier(X, c) X(c, linear) X(c, double_ring) X(c, recursive_doubling) X(c, bruck) X(c, two_proc) \
    X(c, tree) X(c, two_level)
#define RP_OF_bcast(X, c) X(c, basic_linear) X(c, chain) X(c, pipeline) X(c, split_binary_tree) X(c, binary_tree) \
    X(c, binomial) X(c, knomial) X(c, scatter_allgather) X(c, scatter_allgather_ring) X(c, two_level)
#define RP_OF_scan(X, c) X(c, linear) X(c, recursive_doubling)
#define RP_OF_exscan RP_OF_scan
#define RP_OF_gather(X, c) X(c, basic_linear) X(c, binomial) X(c, linear_sync) X(c, two_level)
#define RP_OF_reduce(X, c) X(c, linear) X(c, chain) X(c, pipeline) X(c, binary) X(c, binomial) X(c, in_order_binary) \
    X(c, rabenseifner) X(c, knomial) X(c, two_level)
#define RP_OF_reduce_scatter(X, c) X(c, non_overlapping) X(c, recursive_halving) X(c, ring) X(c, butterfly)
#define RP_OF_reduce_scatter_block(X, c) X(c, basic_linear) X(c, recursive_doubling) X(c, recursive_halving) \
    X(c, butterfly) X(c, ring)
#define RP_OF_scatter(X, c) X(c, basic_linear) X(c, binomial) X(c, linear_nb) X(c, two_level)

/* RP_COLL_bcast, and RP_bcast_binomial. */
#define RP_NUMBER_COLLECTIVE(name, number) RP_COLL_##name = (number),
typedef enum { RP_COLLECTIVES(RP_NUMBER_COLLECTIVE) RP_COLLECTIVE_LIMIT = 22 } rp_collective;
#define RP_NUMBER_ALGORITHM(collective, name) RP_##collective##_##name,
#define RP_NUMBER_ALGORITHMS(name, number) enum { RP_##name##_ignore, RP_OF_##name(RP_NUMBER_ALGORITHM, name) };
RP_COLLECTIVES(RP_NUMBER_ALGORITHMS)
/* clang-format on */

/* The names of one collective's algorithms, in order and separated by commas. */
#define RP_NAME_ALGORITHM(collective, name) "," #name
#define RP_ALGORITHM_NAMES(collective) "ignore" RP_OF_##collective(RP_NAME_ALGORITHM, )

const char *rp_collective_name(rp_collective collective);
const char *rp_algorithm_names(rp_collective collective);

/* The algorithm that a text gives by number or name, or -1. Case does not count, and - stands for _. */
int rp_algorithm_find(const char *names, const char *text);

/* To be freed. */
char *rp_algorithm_name(rp_collective collective, int algorithm);

#endif
