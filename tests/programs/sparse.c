/* sparse KIND: maps a large shared object, writes a few pages, and checks after the file "go" appears that they, and no
 * others, are resident, and that all views of the object are still one. */
#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 256 << 20, STEP = 16 << 20, MAX_RESIDENT = 8 << 20 };

static const char *kind;
static int descriptor = -1;

static int is_kind(const char *word) { return strstr(kind, word) != NULL; }

static char *map_object(void)
{
    if (is_kind("anonymous")) return mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (is_kind("sysv")) return shmat(shmget(IPC_PRIVATE, SIZE, 0600), NULL, 0);
    char path[64];
    snprintf(path, sizeof path, "%s/sparse.XXXXXX", is_kind("disk") ? "." : "/dev/shm");
    descriptor = is_kind("memfd") ? memfd_create("sparse", 0) : mkstemp(path);
    unlink(path);
    assert(!ftruncate(descriptor, SIZE));
    return mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
}

static size_t count_resident_bytes(char *memory, size_t size)
{
    size_t page_size = getpagesize(), total = 0;
    unsigned char *vector = malloc(size / page_size);
    assert(!mincore(memory, size, vector));
    for (size_t i = 0; i < size / page_size; i++) total += (vector[i] & 1) * page_size;
    free(vector);
    return total;
}

static void wait_for_go(void)
{
    while (access("go", F_OK)) usleep(10000);
}

int main(int argc, char **argv)
{
    assert(argc == 2);
    kind = argv[1];
    char *memory = map_object();
    assert(memory != MAP_FAILED);
    if (is_kind("private")) {
        for (int offset = 0; offset < SIZE; offset += STEP) memory[offset] = (char)(1 + offset / STEP);
        assert(mmap(memory, SIZE, PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor, 0) == memory);
    }
    if (!is_kind("open") && descriptor >= 0) close(descriptor);

    /* The child writes the pages, so they are not in the parent's page table. */
    int written[2];
    assert(!pipe(written));
    pid_t child = fork();
    if (!child) {
        for (int offset = 0; offset < SIZE && !is_kind("private"); offset += STEP)
            memory[offset] = (char)(1 + offset / STEP);
        assert(write(written[1], "", 1) == 1);
        wait_for_go();
        if (!is_kind("private")) memory[SIZE - 1] = 'c';
        return 0;
    }
    assert(read(written[0], &(char){0}, 1) == 1);
    int start = is_kind("split") ? STEP : 0;
    if (start) assert(!munmap(memory, start) && !mprotect(memory + start, STEP, PROT_NONE));
    puts("ready");
    fflush(stdout);

    wait_for_go();
    int status;
    assert(waitpid(child, &status, 0) == child && !status);
    if (start) assert(!mprotect(memory + start, STEP, PROT_READ));
    assert(is_kind("disk") || count_resident_bytes(memory + start, SIZE - start) < MAX_RESIDENT);
    for (int offset = start; offset < SIZE; offset += STEP) assert(memory[offset] == 1 + offset / STEP);
    assert(is_kind("private") || memory[SIZE - 1] == 'c');
    char last = 0;
    assert(!is_kind("open") || (pread(descriptor, &last, 1, SIZE - 1) == 1 && last == 'c'));
    puts("done");
    return 0;
}
