/* Usage: scenarios NAME[,NAME]... [TURNS]    Without TURNS, goes on until there is a file named stop.
 * Rank 0 prints "turn N" after each turn, and "done" at the end. */
#include "harness.h"

#include <stdio.h>
#include <unistd.h>

int rank, size, next, previous, turn;

static struct {
    const char *name;
    void (*run)(void);
    int thread_level;
} scenarios[64];
static int scenario_count;

void enroll(const char *name, void (*run)(void), int thread_level)
{
    scenarios[scenario_count].name = name;
    scenarios[scenario_count].run = run;
    scenarios[scenario_count++].thread_level = thread_level;
}

void check_failed(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: rank %d of %d, turn %d: failed: %s\n", file, line, rank, size, turn, condition);
    MPI_Abort(WORLD, 99);
    abort();
}

int class_of(int code)
{
    int class = -1;
    MPI_Error_class(code, &class);
    return class;
}

uint64_t mix(uint64_t value)
{
    value = (value + 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9;
    return value ^ value >> 29;
}

void *allocate(size_t bytes)
{
    void *memory = calloc(bytes + 1, 1);
    CHECK(memory);
    return memory;
}

static uint64_t word_at(size_t offset, uint64_t seed) { return mix(mix(seed) + turn) * (offset + 1); }

void fill(void *buffer, size_t bytes, uint64_t seed)
{
    size_t at = 0;
    for (; at + 8 <= bytes; at += 8) memcpy((char *)buffer + at, &(uint64_t){word_at(at, seed)}, 8);
    memcpy((char *)buffer + at, &(uint64_t){word_at(at, seed)}, bytes - at);
}

bool holds(const void *buffer, size_t bytes, uint64_t seed)
{
    size_t at = 0;
    for (; at + 8 <= bytes; at += 8)
        if (memcmp((const char *)buffer + at, &(uint64_t){word_at(at, seed)}, 8) != 0) return false;
    return !memcmp((const char *)buffer + at, &(uint64_t){word_at(at, seed)}, bytes - at);
}

void hold(bool busy)
{
    char signal[32];
    snprintf(signal, sizeof signal, "go-%d", turn);
    fprintf(stderr, "held %d\n", turn);
    while (access(signal, F_OK) && access("stop", F_OK)) {
        for (volatile int i = 0; busy && i < 1000000;) i++;
        if (!busy) usleep(2000);
    }
}

int main(int argc, char **argv)
{
    int chosen[LENGTH(scenarios)], count = 0, level = MPI_THREAD_SINGLE, provided;
    for (char *rest = argv[1], *name; (name = strsep(&rest, ",")); count++) {
        int *found = &chosen[count];
        for (*found = 0; *found < scenario_count && strcmp(scenarios[*found].name, name) != 0;) ++*found;
        if (*found == scenario_count) return fprintf(stderr, "no scenario is named %s\n", name), 2;
        if (scenarios[*found].thread_level > level) level = scenarios[*found].thread_level;
    }
    long turns = argc > 2 ? strtol(argv[2], NULL, 10) : -1;
    MPI_Init_thread(&argc, &argv, level, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    CHECK(provided >= level);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    for (int stop = 0; !stop && turn != turns; turn++) {
        for (int i = 0; i < count; i++) scenarios[chosen[i]].run(), MPI_Barrier(WORLD);
        if (!rank) printf("turn %d\n", turn), stop = !access("stop", F_OK);
        MPI_Bcast(&stop, 1, MPI_INT, 0, WORLD);
    }
    MPI_Finalize();
    if (!rank) puts("done");
    return 0;
}
