/* How the benchmarks time one case. */
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include <mpi.h>
#include <stdlib.h>

enum { BATCHES = 9 };

static double batch(void (*run)(int bytes), int bytes, int calls)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = -MPI_Wtime();
    for (int i = 0; i < calls; i++) run(bytes);
    seconds += MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Microseconds for one call: the median of several batches, each at the slowest rank. */
static double time_of(void (*run)(int bytes), int bytes)
{
    double seconds[BATCHES];
    int calls = 1;
    batch(run, bytes, 2);
    while (batch(run, bytes, calls) < 0.01) calls *= 2;
    for (int i = 0; i < BATCHES; i++) seconds[i] = batch(run, bytes, calls);
    qsort(seconds, BATCHES, sizeof *seconds, ascending);
    return seconds[BATCHES / 2] * 1e6 / calls;
}

#endif
