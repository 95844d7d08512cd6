/* What programs do with their buffers, which a registration cache must get right. */
#include "harness.h"

#include <malloc.h>
#include <sys/mman.h>

enum { BYTES = 300 << 10, FLAGS = MAP_PRIVATE | MAP_ANONYMOUS, WRITABLE = PROT_READ | PROT_WRITE };

static void exchange(char *out, char *in, int seed)
{
    MPI_Sendrecv(out, BYTES, MPI_BYTE, next, 0, in, BYTES, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(holds(in, BYTES, seed * size + previous));
}

/* Each way puts other pages behind the same addresses, as far as it can. */
static char *renew(char *buffer, int way)
{
    if (way <= 1) return free(buffer), malloc(2L * BYTES);
    if (way == 2) munmap(buffer, 2L * BYTES);
    if (way == 2 || way == 3) return mmap(buffer, 2L * BYTES, WRITABLE, FLAGS | MAP_FIXED, -1, 0);
    if (way == 4) return madvise(buffer, 2L * BYTES, MADV_DONTNEED), buffer;
    return mremap(mmap(NULL, 2L * BYTES, WRITABLE, FLAGS, -1, 0), 2L * BYTES, 2L * BYTES, MREMAP_MAYMOVE | MREMAP_FIXED,
                  buffer);
}

SCENARIO(renewed_buffers)
{
    for (int way = 0; way < 6; way++) {
        mallopt(M_MMAP_THRESHOLD, way ? 4096 : 8 << 20); /* glibc gives memory back by brk, and then by munmap */
        char *buffer = way <= 1 ? allocate(2L * BYTES) : mmap(NULL, 2L * BYTES, WRITABLE, FLAGS, -1, 0);
        for (int i = 0; i < 3; i++, buffer = renew(buffer, way)) {
            CHECK(buffer && buffer != MAP_FAILED);
            fill(buffer, BYTES, (way * 3 + i) * size + rank);
            exchange(buffer, buffer + BYTES, way * 3 + i);
        }
        way <= 1 ? free(buffer) : (void)munmap(buffer, 2L * BYTES);
    }
}

/* One buffer is sent again and again while it is read-only, and in the end receives. */
SCENARIO(one_buffer)
{
    char *constant = mmap(NULL, BYTES, WRITABLE, FLAGS, -1, 0), *other = allocate(BYTES);
    fill(constant, BYTES, rank);
    mprotect(constant, BYTES, PROT_READ);
    for (int i = 0; i < 10; i++) exchange(constant, other, 0);
    mprotect(constant, BYTES, WRITABLE);
    fill(other, BYTES, size + rank);
    exchange(other, constant, 1);
    munmap(constant, BYTES), free(other);
}

/* Long and short messages all the time, for a rail to fail under. */
SCENARIO(bulk)
{
    enum { LONG = 5 << 20, SHORT = 40 };
    static char *out, *in;
    if (!out) out = allocate(LONG), in = allocate(LONG);
    MPI_Request requests[2];
    fill(out, LONG, rank);
    MPI_Irecv(in, LONG, MPI_BYTE, previous, 0, WORLD, &requests[0]);
    MPI_Isend(out, LONG, MPI_BYTE, next, 0, WORLD, &requests[1]);
    for (int i = 0, got; i < SHORT; i++) {
        MPI_Sendrecv(&i, 1, MPI_INT, next, 1, &got, 1, MPI_INT, previous, 1, WORLD, MPI_STATUS_IGNORE);
        CHECK(got == i);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(holds(in, LONG, previous));
}
