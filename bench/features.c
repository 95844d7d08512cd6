/* Times what yardstick.c leaves out, and prints the same kind of rows.
 * Usage: mpirun -n 2 features [NAME] [SIZE_SKEW]    Cases named threads_* need to be run alone. */
#include "timing.h"

#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

enum { MAX_BYTES = 32 << 20, MAX_RANKS = 256, WINDOW = 64, THREADS = 2, ROUNDS = 200 };
#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank, size, peer, counts[MAX_RANKS], places[MAX_RANKS], elements;
static char *out, *in;
static MPI_Datatype type;
static MPI_Comm ring;
static MPI_Win window;
static MPI_File file;

static void exchange(int count, MPI_Datatype of, int tag)
{
    if (rank < peer) MPI_Send(out, count, of, peer, tag, WORLD);
    MPI_Recv(in + (size_t)tag * 4096, count, of, peer, tag, WORLD, IGNORE);
    if (rank > peer) MPI_Send(out, count, of, peer, tag, WORLD);
}

static void plain(int n) { exchange(n, MPI_BYTE, 0); }
static void typed(int n) { (void)n, exchange(elements, type, 0); }
static void sendrecv(int n) { MPI_Sendrecv(out, n, MPI_BYTE, peer, 0, in, n, MPI_BYTE, peer, 0, WORLD, IGNORE); }

static void halo(int n)
{
    MPI_Request requests[2];
    MPI_Irecv(in, n, MPI_BYTE, peer, 0, WORLD, requests);
    MPI_Isend(out, n, MPI_BYTE, peer, 0, WORLD, requests + 1);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void stream(int n)
{
    MPI_Request requests[WINDOW];
    for (int i = 0; i < WINDOW; i++)
        if (rank < peer) MPI_Isend(out, n, MPI_BYTE, peer, 2, WORLD, requests + i);
        else MPI_Irecv(in + (size_t)i * n, n, MPI_BYTE, peer, 2, WORLD, requests + i);
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    plain(0);
}

static void *converse(void *tag)
{
    for (int i = 0; i < ROUNDS; i++) exchange(elements, MPI_BYTE, (int)(size_t)tag);
    return NULL;
}

static void threads(int n)
{
    pthread_t all[THREADS];
    elements = n;
    for (size_t i = 0; i < THREADS; i++) pthread_create(all + i, NULL, converse, (void *)i);
    for (size_t i = 0; i < THREADS; i++) pthread_join(all[i], NULL);
}

static void reduce(int n)
{
    for (int root = 0; root < size; root++) MPI_Reduce(out, in, n / 8, MPI_DOUBLE, MPI_SUM, root, WORLD);
}

static void gatherv(int n)
{
    for (int root = 0; n && root < size; root++)
        MPI_Gatherv(out, counts[rank], MPI_BYTE, in, counts, places, MPI_BYTE, root, WORLD);
}

static void scatterv(int n)
{
    for (int root = 0; n && root < size; root++)
        MPI_Scatterv(out, counts, places, MPI_BYTE, in, counts[rank], MPI_BYTE, root, WORLD);
}

static void allgatherv(int n)
{
    (void)n, MPI_Allgatherv(out, counts[rank], MPI_BYTE, in, counts, places, MPI_BYTE, WORLD);
}
static void alltoallv(int n)
{
    (void)n, MPI_Alltoallv(out, counts, places, MPI_BYTE, in, counts, places, MPI_BYTE, WORLD);
}
static void reduce_scatter(int n) { MPI_Reduce_scatter_block(out, in, n / 8 / size, MPI_DOUBLE, MPI_SUM, WORLD); }
static void scan(int n) { MPI_Scan(out, in, n / 8, MPI_DOUBLE, MPI_SUM, WORLD), MPI_Barrier(WORLD); }
static void neighbors(int n) { MPI_Neighbor_alltoall(out, n, MPI_BYTE, in, n, MPI_BYTE, ring); }

static void locked_put(int n)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, window);
    MPI_Put(out, n, MPI_BYTE, peer, 0, n, MPI_BYTE, window);
    MPI_Win_unlock(peer, window);
}

static void get(int n) { MPI_Get(in, n, MPI_BYTE, peer, 0, n, MPI_BYTE, window), MPI_Win_flush(peer, window); }
static void fetch_and_add(int n)
{
    (void)n, MPI_Fetch_and_op(out, in, MPI_LONG, peer, 0, MPI_SUM, window), MPI_Win_flush(peer, window);
}
static void accumulate(int n)
{
    MPI_Accumulate(out, n / 8, MPI_DOUBLE, peer, 0, n / 8, MPI_DOUBLE, MPI_SUM, window), MPI_Win_flush(peer, window);
}
static void write_own(int n) { MPI_File_write_at(file, (MPI_Offset)rank * n, out, n, MPI_BYTE, IGNORE); }
static void write_all(int n) { MPI_File_write_at_all(file, 0, out, n / 8, MPI_DOUBLE, IGNORE); }
static void read_all(int n) { MPI_File_read_at_all(file, 0, in, n / 8, MPI_DOUBLE, IGNORE); }

static void split(int n)
{
    MPI_Comm made;
    (void)n, MPI_Comm_split(WORLD, 0, -rank, &made), MPI_Comm_free(&made);
}

static void cartesian(int n)
{
    MPI_Comm made;
    (void)n, MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &made), MPI_Comm_free(&made);
}

/* Each sets up what a case needs. */

static void as_structs(int n)
{
    typedef struct {
        double place[3], speed[3];
        int kind;
    } atom;
    MPI_Datatype fields;
    MPI_Type_create_struct(2, (int[]){3, 1}, (MPI_Aint[]){0, offsetof(atom, kind)},
                           (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &fields);
    MPI_Type_create_resized(fields, 0, sizeof(atom), &type), MPI_Type_free(&fields);
    elements = n / 28;
}

static void as_face(int n)
{
    int side = 1;
    while (16 * (side + 1) * (side + 1) <= n) side++;
    MPI_Type_create_subarray(3, (int[]){side + 2, side + 2, 16}, (int[]){side, side, 2}, (int[]){1, 1, 1}, MPI_ORDER_C,
                             MPI_DOUBLE, &type);
}

static void as_indexed(int n)
{
    int *at = (int *)(void *)in;
    for (int i = 0; i < n / 8; i++) at[i] = 3 * i + i * 7 % 11 % 2;
    MPI_Type_create_indexed_block(n / 8, 1, at, MPI_DOUBLE, &type);
}

static void allocated(int n) { MPI_Win_allocate(n, 1, MPI_INFO_NULL, WORLD, &(void *){NULL}, &window); }
static void created(int n) { MPI_Win_create(in + MAX_BYTES / 2, n, 1, MPI_INFO_NULL, WORLD, &window); }
static void all_locked(int n) { allocated(n), MPI_Win_lock_all(0, window); }

static void opened(int n)
{
    (void)n, MPI_File_open(WORLD, "features.dat", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                           MPI_INFO_NULL, &file);
}

static void interleaved(int n)
{
    MPI_Datatype row;
    opened(n);
    MPI_Type_contiguous(8, MPI_DOUBLE, &row), MPI_Type_create_resized(row, 0, 64L * size, &type);
    MPI_Type_commit(&type), MPI_Type_free(&row);
    MPI_File_set_view(file, 64L * rank, MPI_DOUBLE, type, "native", MPI_INFO_NULL);
    write_all(n);
}

static const struct bench {
    const char *name;
    void (*run)(int bytes), (*prepare)(int bytes);
    int operations; /* per call of run; 0 means one for each rank */
    int sizes[3];
} benches[] = {
    {"sendrecv", sendrecv, NULL, 1, {8, 65536}},
    {"halo", halo, NULL, 1, {8, 65536, 1 << 20}},
    {"struct", typed, as_structs, 2, {4096, 1 << 20}},
    {"subarray", typed, as_face, 2, {4096, 1 << 20}},
    {"indexed", typed, as_indexed, 2, {4096, 1 << 20}},
    {"reduce", reduce, NULL, 0, {8, 4096, 1 << 20}},
    {"reduce_scatter", reduce_scatter, NULL, 1, {256, 1 << 20}},
    {"scan", scan, NULL, 1, {8, 65536}},
    {"gatherv", gatherv, NULL, 0, {64, 1 << 20}},
    {"scatterv", scatterv, NULL, 0, {64, 1 << 20}},
    {"allgatherv", allgatherv, NULL, 1, {64, 1 << 20}},
    {"alltoallv", alltoallv, NULL, 1, {64, 1 << 20}},
    {"neighbors", neighbors, NULL, 1, {8, 65536}},
    {"lock_created", locked_put, created, 1, {8, 65536}},
    {"lock_allocated", locked_put, allocated, 1, {8, 65536}},
    {"get", get, all_locked, 1, {8, 65536}},
    {"fetch_and_add", fetch_and_add, all_locked, 1, {8}},
    {"accumulate", accumulate, all_locked, 1, {4096}},
    {"write", write_own, opened, 1, {4096, 1 << 20}},
    {"write_all", write_all, interleaved, 1, {4096, 1 << 20}},
    {"read_all", read_all, interleaved, 1, {4096, 1 << 20}},
    {"split", split, NULL, 1, {1}},
    {"cartesian", cartesian, NULL, 1, {1}},
    {"threads_pingpong", plain, NULL, 2, {8}},
    {"threads_stream", stream, NULL, WINDOW, {8}},
    {"threads_two", threads, NULL, 2 * THREADS *ROUNDS, {8}},
};

static void measure(const struct bench *bench, int n)
{
    type = MPI_DATATYPE_NULL, window = MPI_WIN_NULL, file = MPI_FILE_NULL, elements = 1;
    for (int i = 0; i < size; i++) counts[i] = n / size, places[i] = i * (n / size + 8);
    if (bench->prepare) bench->prepare(n);
    if (type != MPI_DATATYPE_NULL) MPI_Type_commit(&type);
    double microseconds = time_of(bench->run, n) / (bench->operations ? bench->operations : size);
    if (rank == 0) printf("%s %d %.4f\n", bench->name, n, microseconds), fflush(stdout);
    if (bench->prepare == all_locked) MPI_Win_unlock_all(window);
    if (window != MPI_WIN_NULL) MPI_Win_free(&window);
    if (file != MPI_FILE_NULL) MPI_File_close(&file);
    if (type != MPI_DATATYPE_NULL) MPI_Type_free(&type);
}

int main(int argc, char **argv)
{
    const char *only = argc > 1 ? argv[1] : "all";
    int threaded = !strncmp(only, "threads", 7), skew = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0, rows = 0;
    MPI_Init_thread(&argc, &argv, threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &(int){0});
    MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &size);
    out = malloc(MAX_BYTES), in = malloc(MAX_BYTES);
    if (size % 2 || size > MAX_RANKS || !out || !in) MPI_Abort(WORLD, 2);
    memset(out, 0, MAX_BYTES), peer = rank ^ 1;
    MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &ring);
    for (const struct bench *b = benches; b < benches + sizeof benches / sizeof *benches; b++) {
        int wanted = !strcmp(only, b->name) || !strcmp(only, strncmp(b->name, "threads", 7) ? "all" : "threads");
        for (int i = 0; wanted && i < 3 && b->sizes[i]; i++, rows++) measure(b, b->sizes[i] + skew);
    }
    MPI_Finalize();
    return rows ? 0 : 2;
}
