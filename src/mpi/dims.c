#include "mpi/dims.h"

#include "mpi/error.h"
#include "util/memory.h"

#include <string.h>

/* An int has at most this many factors above 1. */
enum { MAX_FACTORS = 31 };

typedef struct {
    int *divisors, divisor_count, parts;
    int trial[MAX_FACTORS], best[MAX_FACTORS];
} search;

/* Tries every way to write `rest` as factors in falling order, and keeps the one with the smallest spread, and of
 * those the one with the largest factors from the last up. */
static void factorize(search *state, int at, int rest)
{
    int last = state->parts - 1;
    if (at > last) {
        int gain = state->best[0] - state->best[last] - (state->trial[0] - state->trial[last]);
        for (int i = last; !gain && i > 0; i--) gain = state->trial[i] - state->best[i];
        if (!state->best[0] || gain > 0) memcpy(state->best, state->trial, sizeof state->best);
        return;
    }
    for (int i = 0; i < state->divisor_count && (!at || state->divisors[i] <= state->trial[at - 1]); i++) {
        int factor = state->divisors[i];
        int64_t reach = 1;
        for (int part = at; part <= last && reach < rest; part++) reach *= factor;
        if (rest % factor || reach < rest) continue;
        state->trial[at] = factor;
        if (state->best[0] && state->trial[0] > state->best[0] - state->best[last] + factor && at) continue;
        factorize(state, at + 1, rest / factor);
    }
}

int rp_dims_create(int nodes, int dimensions, int *sizes)
{
    if (nodes < 1 || dimensions < 0 || (dimensions && !sizes))
        return rp_error(RP_ERR_DIMS, "%d nodes cannot be spread over %d dimensions", nodes, dimensions);
    int rest = nodes, unset = 0;
    for (int i = 0; i < dimensions && rest; i++) {
        if (!sizes[i]) unset++;
        else rest = sizes[i] < 0 || rest % sizes[i] ? 0 : rest / sizes[i];
    }
    if (!rest || (!unset && rest != 1))
        return rp_error(RP_ERR_DIMS, "the sizes that are set do not fit %d nodes", nodes);
    if (!unset) return RP_SUCCESS;
    search state = {.parts = RP_MIN(unset, MAX_FACTORS)};
    RP_APPEND(state.divisors, state.divisor_count, 1);
    if (rest > 1) RP_APPEND(state.divisors, state.divisor_count, rest);
    for (int divisor = 2; divisor <= rest / divisor; divisor++) {
        if (rest % divisor) continue;
        RP_APPEND(state.divisors, state.divisor_count, divisor);
        if (divisor != rest / divisor) RP_APPEND(state.divisors, state.divisor_count, rest / divisor);
    }
    qsort(state.divisors, state.divisor_count, sizeof(int), rp_compare_ints);
    factorize(&state, 0, rest);
    free(state.divisors);
    for (int i = 0, next = 0; i < dimensions; i++)
        if (!sizes[i]) sizes[i] = next < state.parts ? state.best[next++] : 1;
    return RP_SUCCESS;
}
