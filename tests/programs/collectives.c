/* The collectives, in each form, in place and not, against results worked out by hand. */
#include "harness.h"

#include <sys/mman.h>

enum { BLOCKING, NONBLOCKING, PERSISTENT, FORMS = MPI_VERSION >= 4 ? 3 : 2 };

static int form;
static MPI_Request request;
static MPI_Comm comm;

#if MPI_VERSION >= 4
#define RUN_PERSISTENT(name, ...)                                                                                      \
    (MPI_##name##_init(__VA_ARGS__, comm, MPI_INFO_NULL, &request), MPI_Start(&request),                               \
     MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_Request_free(&request))
#else
#define RUN_PERSISTENT(name, ...) 0
#endif

#define RUN(name, immediate, ...)                                                                                      \
    (form == BLOCKING      ? MPI_##name(__VA_ARGS__, comm)                                                             \
     : form == NONBLOCKING ? (MPI_##immediate(__VA_ARGS__, comm, &request), MPI_Wait(&request, MPI_STATUS_IGNORE))     \
                           : RUN_PERSISTENT(name, __VA_ARGS__))

static int value(int from, int to, int index)
{
    return (int)(mix(((uint64_t)from * 64 + to) * 1000003 + index + turn) >> 40);
}

static void set_block(int *block, int count, int from, int to)
{
    for (int i = 0; i < count; i++) block[i] = value(from, to, i);
}

static void check_block(const int *block, int count, int from, int to)
{
    for (int i = 0; i < count; i++) CHECK(block[i] == value(from, to, i));
}

static void move_equal_blocks(int count, bool in_place, int root)
{
    size_t step = count;
    int *out = allocate(step * size * sizeof(int)), *in = allocate(step * size * sizeof(int));
    bool root_in_place = in_place && rank == root;
    if (rank == root) set_block(in, count, root, 0);
    RUN(Bcast, Ibcast, in, count, MPI_INT, root);
    check_block(in, count, root, 0);

    set_block(root_in_place ? in + rank * step : out, count, rank, 1);
    RUN(Gather, Igather, root_in_place ? MPI_IN_PLACE : out, count, MPI_INT, in, count, MPI_INT, root);
    for (int i = 0; rank == root && i < size; i++) check_block(in + i * step, count, i, 1);

    for (int i = 0; i < size; i++) set_block(out + i * step, count, rank, i);
    RUN(Scatter, Iscatter, out, count, MPI_INT, root_in_place ? MPI_IN_PLACE : in, count, MPI_INT, root);
    if (!root_in_place) check_block(in, count, root, rank);

    if (in_place) memcpy(in, out, step * size * sizeof(int));
    RUN(Alltoall, Ialltoall, in_place ? MPI_IN_PLACE : out, count, MPI_INT, in, count, MPI_INT);
    for (int i = 0; i < size; i++) check_block(in + i * step, count, i, rank);

    set_block(in_place ? in + rank * step : out, count, rank, 2);
    RUN(Allgather, Iallgather, in_place ? MPI_IN_PLACE : out, count, MPI_INT, in, count, MPI_INT);
    for (int i = 0; i < size; i++) check_block(in + i * step, count, i, 2);
    free(out), free(in);
}

/* Blocks of different lengths, some empty, laid out backwards. */
static void move_varying_blocks(int unit, bool in_place, int root)
{
    int *counts = allocate(3 * sizeof(int) * size), *at = counts + size, *bytes_at = at + size;
    int *out = allocate(3 * sizeof(int) * unit * size), *in = allocate(3 * sizeof(int) * unit * size);
    MPI_Datatype *types = allocate(size * sizeof(MPI_Datatype));
    bool root_in_place = in_place && rank == root;
    for (int i = 0; i < size; i++) {
        counts[i] = (i + 1) % 3 * unit;
        at[i] = (size - 1 - i) * 3 * unit;
        bytes_at[i] = at[i] * (int)sizeof(int);
        types[i] = MPI_INT;
    }
    set_block(root_in_place ? in + at[rank] : out, counts[rank], rank, 3);
    RUN(Gatherv, Igatherv, root_in_place ? MPI_IN_PLACE : out, counts[rank], MPI_INT, in, counts, at, MPI_INT, root);
    for (int i = 0; rank == root && i < size; i++) check_block(in + at[i], counts[i], i, 3);

    for (int i = 0; i < size; i++) set_block(out + at[i], counts[i], rank, i);
    RUN(Scatterv, Iscatterv, out, counts, at, MPI_INT, root_in_place ? MPI_IN_PLACE : in, counts[rank], MPI_INT, root);
    if (!root_in_place) check_block(in, counts[rank], root, rank);

    set_block(in_place ? in + at[rank] : out, counts[rank], rank, 4);
    RUN(Allgatherv, Iallgatherv, in_place ? MPI_IN_PLACE : out, counts[rank], MPI_INT, in, counts, at, MPI_INT);
    for (int i = 0; i < size; i++) check_block(in + at[i], counts[i], i, 4);

    for (int typed = 0; typed < 2; typed++) {
        for (int i = 0; i < size; i++)
            set_block((in_place ? in : out) + at[i], counts[i] = (i + rank + typed) % 3 * unit, rank, i);
        if (typed)
            RUN(Alltoallw, Ialltoallw, in_place ? MPI_IN_PLACE : out, counts, bytes_at, types, in, counts, bytes_at,
                types);
        else RUN(Alltoallv, Ialltoallv, in_place ? MPI_IN_PLACE : out, counts, at, MPI_INT, in, counts, at, MPI_INT);
        for (int i = 0; i < size; i++) check_block(in + at[i], counts[i], i, rank);
    }
    free(counts), free(out), free(in), free(types);
}

/* A value is the map x -> high * x + low. Composing maps is associative, and does not commute. */
static uint64_t compose(uint64_t first, uint64_t then)
{
    uint32_t scale = then >> 32;
    return (uint64_t)(scale * (uint32_t)(first >> 32)) << 32 | (scale * (uint32_t)first + (uint32_t)then);
}

static void compose_all(void *in, void *inout, int *count, MPI_Datatype *type)
{
    CHECK(*type == MPI_UINT64_T);
    for (int i = 0; i < *count; i++) ((uint64_t *)inout)[i] = compose(((uint64_t *)in)[i], ((uint64_t *)inout)[i]);
}

static uint64_t operand(int from, int index) { return mix((uint64_t)from << 32 | (index + turn)) | (uint64_t)1 << 32; }

static void check_total(const uint64_t *result, int count, int first, int ranks, MPI_Op op)
{
    for (int i = 0; i < count; i++) {
        uint64_t total = operand(0, first + i);
        for (int from = 1; from < ranks; from++)
            total = op == MPI_SUM ? total + operand(from, first + i) : compose(total, operand(from, first + i));
        CHECK(result[i] == total);
    }
}

static const void *prepare(uint64_t *out, uint64_t *in, int count, bool in_place)
{
    for (int i = 0; i < count; i++) (in_place ? in : out)[i] = operand(rank, i);
    return in_place ? MPI_IN_PLACE : out;
}

static void reduce(int count, bool in_place, int root, MPI_Op op)
{
    int block = count / size, *counts = allocate(size * sizeof(int)), first = 0, total = 0;
    uint64_t *out = allocate(count * sizeof *out), *in = allocate(count * sizeof *in);
    RUN(Reduce, Ireduce, prepare(out, in, count, in_place && rank == root), in, count, MPI_UINT64_T, op, root);
    if (rank == root) check_total(in, count, 0, size, op);
    RUN(Allreduce, Iallreduce, prepare(out, in, count, in_place), in, count, MPI_UINT64_T, op);
    check_total(in, count, 0, size, op);
    for (int i = 0; !in_place && i < count; i++) CHECK(out[i] == operand(rank, i));
    RUN(Scan, Iscan, prepare(out, in, count, in_place), in, count, MPI_UINT64_T, op);
    check_total(in, count, 0, rank + 1, op);
    RUN(Exscan, Iexscan, prepare(out, in, count, in_place), in, count, MPI_UINT64_T, op);
    if (rank) check_total(in, count, 0, rank, op);
    RUN(Reduce_scatter_block, Ireduce_scatter_block, prepare(out, in, count, in_place), in, block, MPI_UINT64_T, op);
    check_total(in, block, rank * block, size, op);
    for (int i = 0; i < size; total += counts[i++])
        counts[i] = i % 3 == 1 ? 0 : block - (block && i % 2), first = i == rank ? total : first;
    RUN(Reduce_scatter, Ireduce_scatter, prepare(out, in, count, in_place), in, counts, MPI_UINT64_T, op);
    check_total(in, counts[rank], first, size, op);
    free(counts), free(out), free(in);
}

static double addend(int from, int index)
{
    uint64_t bits = operand(from, index);
    return (double)(int32_t)bits * (double)((uint64_t)1 << (bits >> 59)) / 3;
}

/* In the order that Reprise documents: of `players` from `first` on, the first `pairs` of all being two ranks each. */
static double ordered_sum(int first, int players, int pairs, int index)
{
    if (players > 1)
        return ordered_sum(first, players / 2, pairs, index) +
               ordered_sum(first + players / 2, players / 2, pairs, index);
    return first < pairs ? addend(2 * first, index) + addend(2 * first + 1, index) : addend(first + pairs, index);
}

static void check_bits(const double *sums, int count, int first)
{
    int players = 1;
    while (2 * players <= size) players *= 2;
    for (int i = 0; i < count; i++) CHECK(sums[i] == ordered_sum(0, players, size - players, first + i));
}

static void add_inexactly(int count, int root)
{
    double *out = allocate(count * sizeof *out), *in = allocate(count * sizeof *in);
    for (int i = 0; i < count; i++) out[i] = addend(rank, i);
    RUN(Allreduce, Iallreduce, out, in, count, MPI_DOUBLE, MPI_SUM);
    check_bits(in, count, 0);
    RUN(Reduce_scatter_block, Ireduce_scatter_block, out, in, count / size, MPI_DOUBLE, MPI_SUM);
    check_bits(in, count / size, count / size * rank);
    RUN(Reduce, Ireduce, out, in, count, MPI_DOUBLE, MPI_SUM, root);
    if (rank == root) check_bits(in, count, 0);
    free(out), free(in);
}

/* Every other rank has gaps in its buffer, and the root's cannot be written. */
static void move_with_gaps(int count, int root)
{
    size_t step = 1 + rank % 2, bytes = (size * step * count + 1) * sizeof(int);
    int *all = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
        *mine = allocate(count * sizeof(int));
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT, 0, (MPI_Aint)(step * sizeof(int)), &spaced), MPI_Type_commit(&spaced);
    set_block(mine, count, rank, 5);
    RUN(Gather, Igather, mine, count, MPI_INT, all, count, spaced, root);
    memset(mine, 0, count * sizeof(int));
    RUN(Scatter, Iscatter, all, count, spaced, mine, count, MPI_INT, root);
    RUN(Allgather, Iallgather, mine, count, MPI_INT, all, count, spaced);
    if (rank == root) mprotect(all, bytes, PROT_READ);
    else memset(all, 0, bytes);
    RUN(Bcast, Ibcast, all, size * count, spaced, root);
    for (int i = 0; i < size * count; i++)
        CHECK(all[i * step] == value(i / count, 5, i % count) && (step == 1 || !all[2 * i + 1]));
    MPI_Type_free(&spaced), munmap(all, bytes), free(mine);
}

static void run_all(void)
{
    static const int counts[] = {0, 1, 13, 9001};
    MPI_Op composition;
    MPI_Op_create(compose_all, false, &composition);
    for (int i = 0; i < LENGTH(counts) * FORMS * 2; i++) {
        int count = counts[i / 2 / FORMS], root = (i + turn) % size;
        form = i / 2 % FORMS;
        move_equal_blocks(count, i % 2, root);
        move_varying_blocks(count, i % 2, root);
        reduce(count, i % 2, root, MPI_SUM);
        reduce(count, i % 2, root, composition);
        if (i % 2) move_with_gaps(count, root);
        else add_inexactly(count, root);
        if (form == BLOCKING) MPI_Barrier(comm);
    }
    MPI_Op_free(&composition);
}

SCENARIO(collectives) { comm = WORLD, run_all(); }

/* Quick enough for a restart to fall into the middle of one. */
SCENARIO(same_bits)
{
    comm = WORLD;
    for (int i = 0; i < 400; i++) form = i % 2, add_inexactly(i % 50 ? 1 + i % 7 : 20000, i % size);
}

/* In turn N, every collective that has an algorithm N + 1 is forced to use it. */
SCENARIO(algorithms)
{
    int level, total, count;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
    MPI_T_cvar_get_num(&total);
    for (int i = 0; i < total; i++) {
        char name[100];
        MPI_T_cvar_handle handle;
        MPI_T_cvar_get_info(i, name, &(int){sizeof name}, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
        const char *rest = strstr(name, "_algorithm");
        if (!rest) continue;
        int wanted = strstr(rest, "segmentsize") ? 5001 : strcmp(rest, "_algorithm") ? 3 : turn % 10 + 1;
        MPI_T_cvar_handle_alloc(i, NULL, &handle, &count);
        if (MPI_T_cvar_write(handle, &wanted)) CHECK(!MPI_T_cvar_write(handle, &(int){0}));
        MPI_T_cvar_handle_free(&handle);
    }
    MPI_T_finalize();
    MPI_Comm_dup(WORLD, &comm);
    run_all();
    MPI_Comm_free(&comm);
}

SCENARIO(one_buffer_twice)
{
    int *both = allocate(size * sizeof(int));
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    FAILS(MPI_ERR_BUFFER, MPI_Allreduce(both, both, 1, MPI_INT, MPI_SUM, WORLD));
    FAILS(MPI_ERR_BUFFER, MPI_Allgather(both + rank, 1, MPI_INT, both, 1, MPI_INT, WORLD));
    FAILS(MPI_ERR_BUFFER, MPI_Alltoall(both, 1, MPI_INT, both, 1, MPI_INT, WORLD));
    FAILS(MPI_ERR_OP, MPI_Allreduce(MPI_IN_PLACE, both, 1, MPI_BYTE, MPI_MAX, WORLD));
    free(both);
}

/* Many non-blocking collectives at once, on two communicators, finished in the opposite order. */
SCENARIO(overlapping)
{
    enum { AT_ONCE = 12, COUNT = 20000 };
    MPI_Request requests[AT_ONCE];
    MPI_Comm other;
    uint64_t(*buffers)[COUNT] = allocate(AT_ONCE * sizeof *buffers);
    MPI_Comm_dup(WORLD, &other);
    for (int i = 0; i < AT_ONCE; i++) {
        comm = i % 2 ? WORLD : other;
        prepare(NULL, buffers[i], COUNT, true);
        if (i % 3 == 0) MPI_Iallreduce(MPI_IN_PLACE, buffers[i], COUNT, MPI_UINT64_T, MPI_SUM, comm, &requests[i]);
        if (i % 3 == 1) MPI_Ibcast(buffers[i], COUNT, MPI_UINT64_T, 0, comm, &requests[i]);
        if (i % 3 == 2) MPI_Ibarrier(comm, &requests[i]);
    }
    MPI_Comm_free(&other);
    for (int i = AT_ONCE; i--;) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        if (i % 3 < 2) check_total(buffers[i], COUNT, 0, i % 3 ? 1 : size, MPI_SUM);
    }
    free(buffers);

    int entered = 0;
    if (rank)
        MPI_Ibarrier(WORLD, requests), MPI_Test(requests, &entered, MPI_STATUS_IGNORE),
            MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
    for (int i = 1; !rank && i < size; i++) MPI_Recv(NULL, 0, MPI_INT, i, 0, WORLD, MPI_STATUS_IGNORE);
    if (!rank) MPI_Ibarrier(WORLD, requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    CHECK(!entered);
}

#define REDUCES(c_type, type, op, left, right, expected)                                                               \
    do {                                                                                                               \
        c_type a[1] = {left}, b[1] = {right};                                                                          \
        MPI_Reduce_local(a, b, 1, type, op);                                                                           \
        CHECK(b[0] == (expected));                                                                                     \
    } while (0)

SCENARIO(operations)
{
    REDUCES(signed char, MPI_SIGNED_CHAR, MPI_MIN, -3, 2, -3);
    REDUCES(unsigned char, MPI_UNSIGNED_CHAR, MPI_MAX, 200, 2, 200);
    REDUCES(short, MPI_SHORT, MPI_PROD, -30, 20, -600);
    REDUCES(unsigned, MPI_UNSIGNED, MPI_MIN, 4000000000, 1, 1);
    REDUCES(long, MPI_LONG, MPI_BXOR, 1L << 40, 3, (1L << 40) + 3);
    REDUCES(int, MPI_INT, MPI_BAND, 6, 3, 2);
    REDUCES(unsigned char, MPI_BYTE, MPI_BOR, 6, 3, 7);
    REDUCES(int, MPI_INT, MPI_LXOR, 6, 3, 0);
    REDUCES(int, MPI_INT, MPI_LAND, 4, 3, 1);
    REDUCES(bool, MPI_C_BOOL, MPI_LOR, true, false, true);
    REDUCES(float, MPI_FLOAT, MPI_SUM, 0.5F, 0.25F, 0.75F);
    REDUCES(long double, MPI_LONG_DOUBLE, MPI_MAX, 1.5L, -2, 1.5L);
    REDUCES(double _Complex, MPI_C_DOUBLE_COMPLEX, MPI_PROD, __builtin_complex(0., 2.), __builtin_complex(0., 3.), -6);

    struct {
        double value;
        int index;
    } pairs[2] = {{rank % 2, rank}, {-rank, rank}}, lowest[2];
    MPI_Allreduce(pairs, lowest, 2, MPI_DOUBLE_INT, MPI_MINLOC, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, pairs, 2, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
    CHECK(lowest[0].index == 0 && lowest[1].index == size - 1 && pairs[0].index == (size > 1) && pairs[1].value == 0);

    /* A sum whose bits depend on its order is still the same on every rank. */
    double sum = 1e16 / (rank + 3) * (rank % 2 ? -1 : 1) + 0.1, first;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    first = sum;
    MPI_Bcast(&first, 1, MPI_DOUBLE, 0, WORLD);
    CHECK(first == sum);

#if MPI_VERSION >= 4
    MPI_Count ones = 1, total;
    MPI_Allreduce_init_c(&ones, &total, 1, MPI_COUNT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    for (; ones < 5; ones++) MPI_Start(&request), MPI_Wait(&request, MPI_STATUS_IGNORE), CHECK(total == ones * size);
    MPI_Request_free(&request);
#endif
}
