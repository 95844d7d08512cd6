/* One-sided communication: each flavour of window and each way to synchronize. */
#include "harness.h"

enum { COUNT = 5000 };

/* Each rank is origin and target of the same long accumulates at once. */
SCENARIO(accumulates)
{
    long *sums = allocate(COUNT * sizeof(long)), *ones = allocate(COUNT * sizeof(long)),
         *old = allocate(COUNT * sizeof(long));
    MPI_Win window;
    MPI_Win_create(sums, COUNT * sizeof(long), sizeof(long), MPI_INFO_NULL, WORLD, &window);
    for (int i = 0; i < COUNT; i++) ones[i] = i + 1;
    for (int peer = 0; peer < size; peer++) {
        int target = (rank + peer) % size;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
        MPI_Get_accumulate(ones, COUNT, MPI_LONG, old, COUNT, MPI_LONG, target, 0, COUNT, MPI_LONG, MPI_SUM, window);
        MPI_Win_unlock(target, window);
        for (int i = 0; i < COUNT; i++) CHECK(old[i] == old[0] * (i + 1) && old[0] < size);
    }
    MPI_Win_free(&window);
    for (int i = 0; i < COUNT; i++) CHECK(sums[i] == (long)size * (i + 1));
    free(sums), free(ones), free(old);
}

/* Rank 0 makes no call until all the others have been there. */
SCENARIO(passive_target)
{
    volatile int *visits;
    int ticket = -1, total;
    MPI_Win window;
    MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, WORLD, (void *)&visits, &window);
    *visits = 0;
    MPI_Barrier(WORLD);
    MPI_Win_lock_all(0, window);
    while (!rank && *visits < size - 1) continue;
    MPI_Fetch_and_op(&(int){1}, &ticket, MPI_INT, 0, 0, MPI_SUM, window);
    MPI_Accumulate(&(char){0}, 1, MPI_BYTE, rank, 0, 1, MPI_BYTE, MPI_SUM, window); /* as other MPIs allow */
    MPI_Win_unlock_all(window);
    MPI_Allreduce(&ticket, &total, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK(total == size * (size - 1) / 2);
    MPI_Win_free(&window);
}

/* The window lasts over all turns. One counter is kept right by the lock alone, and one by atomic operations. */
SCENARIO(counters)
{
    enum { ROUNDS = 300 };
    static MPI_Win window;
    static long *counters;
    long seen[2];
    if (!turn)
        MPI_Win_allocate(sizeof seen, sizeof(long), MPI_INFO_NULL, WORLD, (void *)&counters, &window),
            memset(counters, 0, sizeof seen);
    MPI_Barrier(WORLD);
    for (int i = 0; i < ROUNDS * size; i++) {
        int target = i % size;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
        MPI_Get(seen, 1, MPI_LONG, target, 0, 1, MPI_LONG, window), MPI_Win_flush(target, window);
        seen[0]++;
        MPI_Put(seen, 1, MPI_LONG, target, 0, 1, MPI_LONG, window);
        MPI_Win_unlock(target, window);
        MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window);
        MPI_Accumulate(&(long){2}, 1, MPI_LONG, target, 1, 1, MPI_LONG, MPI_SUM, window);
        MPI_Win_unlock(target, window);
    }
    MPI_Barrier(WORLD);
    CHECK(counters && counters[0] == (turn + 1L) * ROUNDS * size && counters[1] == 2 * counters[0]);
}

/* What one rank puts in an epoch, a third must get in the next, by whichever way each of them goes. */
SCENARIO(fences)
{
    enum { LONG = 200000 };
    char *part, *buffer = allocate(LONG);
    int second = (next + 1) % size;
    for (int allocated = 0; allocated < 2; allocated++) {
        MPI_Win window;
        if (allocated) MPI_Win_allocate(LONG, 1, MPI_INFO_NULL, WORLD, (void *)&part, &window);
        else MPI_Win_create(part = allocate(LONG), LONG, 1, MPI_INFO_NULL, WORLD, &window);
        MPI_Win_fence(0, window);
        for (int i = 0; i < 60; i++) {
            int bytes = i % 3 == 0 ? 8 : i % 3 == 1 ? 9000 : LONG, got = i % 2 ? LONG : bytes;
            fill(buffer, bytes, rank + i);
            MPI_Put(buffer, bytes, MPI_BYTE, next, 0, bytes, MPI_BYTE, window);
            MPI_Win_fence(0, window);
            CHECK(holds(part, bytes, previous + i));
            MPI_Get(buffer, got, MPI_BYTE, second, 0, got, MPI_BYTE, window);
            MPI_Win_fence(0, window);
            CHECK(holds(buffer, bytes, next + i));
        }
        MPI_Win_free(&window);
        if (!allocated) free(part);
    }
    free(buffer);
}

SCENARIO(dynamic_window)
{
    int cell = turn, seen = -1;
    MPI_Aint here, there;
    MPI_Win window;
    MPI_Group all, origins, targets;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
    MPI_Win_attach(window, &cell, sizeof cell), MPI_Win_attach(window, &cell, 0);
    MPI_Get_address(&cell, &here);
    MPI_Sendrecv(&here, 1, MPI_AINT, previous, 0, &there, 1, MPI_AINT, next, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Win_get_group(window, &all);
    MPI_Group_incl(all, 1, &previous, &origins), MPI_Group_incl(all, 1, &next, &targets);
    MPI_Win_post(origins, 0, window), MPI_Win_start(targets, 0, window);
    MPI_Compare_and_swap(&rank, &turn, &seen, MPI_INT, next, there, window);
    MPI_Win_complete(window), MPI_Win_wait(window);
    CHECK(seen == turn && cell == previous);
    MPI_Win_detach(window, &cell), MPI_Win_detach(window, &cell), MPI_Win_free(&window);
    MPI_Group_free(&all), MPI_Group_free(&origins), MPI_Group_free(&targets);
}

/* The window lasts over all turns, so every snapshot has it. */
SCENARIO(shared_window)
{
    static MPI_Win window;
    static char *ours, *theirs;
    if (!turn) {
        MPI_Win_allocate_shared(COUNT, 1, MPI_INFO_NULL, WORLD, (void *)&ours, &window);
        MPI_Win_shared_query(window, next, &(MPI_Aint){0}, &(int){0}, (void *)&theirs);
    }
    fill(ours, COUNT, rank);
    MPI_Win_fence(0, window);
    CHECK(holds(theirs, COUNT, next));
    MPI_Win_fence(0, window);
}
