/* What goes on around MPI: threads, sleeps and clocks. */
#include "harness.h"

#include <errno.h>
#include <omp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <time.h>
#include <unistd.h>

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

SCENARIO(clocks)
{
    static double wall, monotonic, boot;
    for (int i = 0; i < 100000; i++) {
        double readings[] = {MPI_Wtime(), seconds(CLOCK_MONOTONIC), seconds(CLOCK_BOOTTIME)};
        CHECK(readings[0] >= wall && readings[1] >= monotonic && readings[2] >= boot);
        CHECK(!boot || (readings[0] - wall < 2.5 && readings[2] - boot < 2.5)); /* the test stays away longer */
        wall = readings[0], monotonic = readings[1], boot = readings[2];
    }
}

THREADED_SCENARIO(openmp, MPI_THREAD_FUNNELED)
{
    enum { COUNT = 200000, THREADS = 3 };
    uint64_t sum = 0, expected = 0;
#pragma omp parallel num_threads(THREADS)
    {
        CHECK(omp_get_num_threads() == THREADS);
#pragma omp master
        MPI_Barrier(WORLD);
#pragma omp for reduction(+ : sum) schedule(dynamic, 1000)
        for (int i = rank; i < COUNT; i += size) sum += mix(i + turn);
    }
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UINT64_T, MPI_SUM, WORLD);
    for (int i = 0; i < COUNT; i++) expected += mix(i + turn);
    CHECK(sum == expected);
}

enum { TALKERS = 4 };
static MPI_Comm comms[TALKERS];

/* Each thread has its own tag on the world, and its own communicator. */
static void *talk(void *argument)
{
    enum { BYTES = 50000 };
    int me = (int)(intptr_t)argument;
    char *out = allocate(BYTES), *in = allocate(BYTES);
    for (int i = 0; i < 10; i++) {
        int bytes = i % 2 ? BYTES : 16, sum;
        MPI_Request request;
        MPI_Comm own;
        fill(out, bytes, (rank * TALKERS + me) * 100 + i);
        MPI_Isend(out, bytes, MPI_BYTE, next, me, WORLD, &request);
        MPI_Recv(in, bytes, MPI_BYTE, MPI_ANY_SOURCE, me, WORLD, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Comm_dup(comms[me], &own);
        MPI_Allreduce(&me, &sum, 1, MPI_INT, MPI_SUM, own);
        MPI_Comm_free(&own);
        CHECK(holds(in, bytes, (previous * TALKERS + me) * 100 + i) && sum == me * size);
    }
    free(out), free(in);
    return NULL;
}

/* Not by OpenMP, whose synchronisation ThreadSanitizer cannot see. */
THREADED_SCENARIO(threads, MPI_THREAD_MULTIPLE)
{
    pthread_t threads[TALKERS];
    for (int i = 0; i < TALKERS; i++) MPI_Comm_dup(WORLD, &comms[i]);
    for (intptr_t i = 1; i < TALKERS; i++) CHECK(!pthread_create(&threads[i], NULL, talk, (void *)i));
    talk(NULL);
    for (int i = 1; i < TALKERS; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < TALKERS; i++) MPI_Comm_free(&comms[i]);
}

enum { SLEEP, POLL, USLEEP, NANOSLEEP, CLOCK_NANOSLEEP, SELECT, EPOLL, SIGNAL, WAYS };

/* Waits one second in the given way. It must take no less, and must not fail. */
static void *wait_a_second(void *argument)
{
    struct timespec second = {1, 0}, left;
    struct epoll_event event;
    sigset_t none;
    int way = (int)(intptr_t)argument, result = -1, poller = epoll_create1(0);
    double start = seconds(CLOCK_MONOTONIC);
    sigemptyset(&none);
    if (way == SLEEP) result = (int)sleep(1);
    if (way == POLL) result = poll(&(struct pollfd){poller, POLLIN, 0}, 1, 1000);
    if (way == USLEEP) result = usleep(999999);
    if (way == NANOSLEEP) result = nanosleep(&second, &left);
    if (way == CLOCK_NANOSLEEP) result = clock_nanosleep(CLOCK_MONOTONIC, 0, &second, NULL);
    if (way == SELECT) result = select(0, NULL, NULL, NULL, &(struct timeval){1, 0});
    if (way == EPOLL) result = epoll_wait(poller, &event, 1, 1000);
    if (way == SIGNAL) result = sigtimedwait(&none, NULL, &second) < 0 && errno == EAGAIN ? 0 : -1;
    if (result || seconds(CLOCK_MONOTONIC) - start < 0.999 || second.tv_sec != 1)
        fprintf(stderr, "way %d gave %d: %m\n", way, result);
    CHECK(!result && seconds(CLOCK_MONOTONIC) - start >= 0.999 && second.tv_sec == 1);
    close(poller);
    return NULL;
}

static void on_signal(int number) { _Exit(number); }

static void wait_in_all_ways(int ways)
{
    pthread_t threads[WAYS];
    signal(SIGCONT, on_signal), signal(SIGCHLD, on_signal); /* a checkpoint sends none */
    for (intptr_t way = 1; way < ways; way++) CHECK(!pthread_create(&threads[way], NULL, wait_a_second, (void *)way));
    wait_a_second((void *)SLEEP);
    for (int way = 1; way < ways; way++) pthread_join(threads[way], NULL);
}

THREADED_SCENARIO(sleeps, MPI_THREAD_FUNNELED) { wait_in_all_ways(WAYS); }

/* These must come to an end even if checkpoints come faster than they do. */
THREADED_SCENARIO(counted_sleeps, MPI_THREAD_FUNNELED) { wait_in_all_ways(EPOLL); }
