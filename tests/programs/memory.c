/* Memory that a snapshot must get right while the program goes on changing it. */
#include "harness.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS, WRITABLE = PROT_READ | PROT_WRITE };

/* Each word goes from its value of the last turn to that of this one, so a page from any other moment shows. */
static void advance(uint64_t *words, size_t bytes)
{
    bool good = true;
    CHECK(words && words != MAP_FAILED);
#pragma omp parallel for reduction(& : good) num_threads(2)
    for (size_t i = 0; i < bytes / sizeof *words; i++) {
        good &= words[i] == (turn ? mix(i * size + rank) * turn : 0);
        words[i] = mix(i * size + rank) * (turn + 1);
    }
    CHECK(good);
}

/* MEBIBYTES in the environment gives the size. */
THREADED_SCENARIO(rewrite, MPI_THREAD_FUNNELED)
{
    static uint64_t *words;
    const char *given = getenv("MEBIBYTES");
    size_t bytes = (given ? strtoul(given, NULL, 10) : 16) << 20;
    if (!words) words = allocate(bytes);
    advance(words, bytes);
}

/* Mappings that a fork does not copy on write, one that cannot be read, and a file. */
THREADED_SCENARIO(odd_memory, MPI_THREAD_FUNNELED)
{
    enum { BYTES = 300 * PAGE, KINDS = 5 };
    static uint64_t *regions[KINDS];
    if (!turn) {
        int file = open(rank ? "mapped-b" : "mapped-a", O_CREAT | O_RDWR, 0600);
        CHECK(!ftruncate(file, BYTES));
        for (int i = 0; i < 3; i++) regions[i] = mmap(NULL, BYTES, WRITABLE, PRIVATE, -1, 0);
        regions[3] = mmap(NULL, BYTES, WRITABLE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        regions[4] = mmap(NULL, BYTES, WRITABLE, MAP_SHARED, file, 0);
        CHECK(!madvise(regions[0], BYTES, MADV_DONTFORK) && !madvise(regions[1], BYTES, MADV_WIPEONFORK));
    }
    mprotect(regions[2], BYTES, WRITABLE);
    for (int i = 0; i < KINDS; i++) advance(regions[i], BYTES);
    mprotect(regions[2], BYTES, PROT_NONE);
    usleep(5000);
}

/* Zeroes are not stored, but these must not come back as what the program's file has there. */
SCENARIO(cleared_data)
{
    enum { BYTES = 200 * PAGE };
    static volatile char data[BYTES] = {[0 ... BYTES - 1] = 1};
    for (size_t at = 2L * PAGE; at < BYTES; at++) turn ? CHECK(!data[at]) : (void)(data[at] = 0);
}

THREADED_SCENARIO(memfd, MPI_THREAD_FUNNELED)
{
    enum { BYTES = 100 * PAGE };
    static uint64_t *words;
    if (!turn) {
        int file = memfd_create("own", 0);
        CHECK(!ftruncate(file, BYTES));
        words = mmap(NULL, BYTES, WRITABLE, MAP_SHARED, file, 0);
    }
    advance(words, BYTES);
}

static void on_child(int number) { _Exit(number); }

/* A copy of the process would show as a child, or keep a pipe open or a lock held. */
SCENARIO(alone)
{
    int ends[2], lock = open(rank ? "lock-b" : "lock-a", O_RDONLY | O_CREAT, 0600);
    char byte;
    signal(SIGCHLD, on_child);
    CHECK(!pipe2(ends, O_NONBLOCK) && !flock(lock, LOCK_EX | LOCK_NB));
    usleep(5000);
    close(ends[1]), close(lock);
    CHECK(!read(ends[0], &byte, 1) && waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
    close(ends[0]);
}
