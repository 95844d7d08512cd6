#include "util/algorithms.h"

#include "util/memory.h"
#include "util/text.h"

#include <string.h>

#define DESCRIBE(name, number) [number] = {#name, RP_ALGORITHM_NAMES(name)},

/* A rules file may also name those that have only one algorithm. */
static const struct {
    const char *name, *algorithms;
} collectives[RP_COLLECTIVE_LIMIT] = {
    [5] = {"alltoallw", "ignore"},    [10] = {"gatherv", "ignore"},      [16] = {"scatterv", "ignore"},
    {"neighbor_allgather", "ignore"}, {"neighbor_allgatherv", "ignore"}, {"neighbor_alltoall", "ignore"},
    {"neighbor_alltoallv", "ignore"}, {"neighbor_alltoallw", "ignore"},  RP_COLLECTIVES(DESCRIBE)};

const char *rp_collective_name(rp_collective collective) { return collectives[collective].name; }
const char *rp_algorithm_names(rp_collective collective) { return collectives[collective].algorithms; }

int rp_algorithm_find(const char *names, const char *text)
{
    int64_t number, last = 0;
    for (const char *comma = names; (comma = strchr(comma, ',')); comma++) last++;
    if (rp_parse_integer(text, 0, last, &number)) return (int)number;
    RP_AUTO char *name = rp_lower(rp_strdup(text));
    for (char *dash = name; (dash = strchr(dash, '-'));) *dash = '_';
    return rp_word_index(names, strcmp(name, "bruck_k_fanout") != 0 ? name : "bruck");
}

char *rp_algorithm_name(rp_collective collective, int algorithm)
{
    const char *name = rp_algorithm_names(collective);
    while (algorithm--) name += strcspn(name, ",") + 1;
    return rp_format("%.*s", (int)strcspn(name, ","), name);
}
