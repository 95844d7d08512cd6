/* Usage: device_buffers [repeat]
 *
 * Runs each case on host buffers, and then with buffers in device memory, and requires the same bytes. With "repeat" it
 * goes on, a case in each iteration, until the file "stop" exists. */
#include "driver.h"

#include <mpi.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#define LENGTH(array) (int)(sizeof(array) / sizeof *(array))
#define WORLD MPI_COMM_WORLD

enum { MAX_RANKS = 4, SHORT_COUNT = 6, LONG_COUNT = 30000, CAPACITY = 2 * MAX_RANKS * LONG_COUNT };
enum { BUFFER_SIZE = CAPACITY * sizeof(double) };

typedef void test_case(double *input, double *output, int count);

static int rank, rank_count, next, previous;

static MPI_Datatype commit_type(MPI_Datatype type)
{
    MPI_Type_commit(&type);
    return type;
}

/* `count` doubles in blocks with gaps. */
static MPI_Datatype create_strided_type(int count)
{
    MPI_Datatype type;
    int block_length = count > SHORT_COUNT ? count / 100 : 2;
    MPI_Type_vector(count / block_length, block_length, block_length + 1, MPI_DOUBLE, &type);
    return commit_type(type);
}

static MPI_Datatype create_reversed_type(int count)
{
    MPI_Datatype type;
    MPI_Type_indexed(3, (int[]){count / 2, count / 3, count / 6}, (int[]){count, count / 2, 1}, MPI_DOUBLE, &type);
    return commit_type(type);
}

static void test_send_modes(double *input, double *output, int count)
{
    MPI_Request requests[6];
    for (int i = 0; i < 3; i++)
        MPI_Irecv(output + i * (long)count, count, MPI_DOUBLE, previous, i, WORLD, &requests[i]);
    MPI_Isend(input, count, MPI_DOUBLE, next, 0, WORLD, &requests[3]);
    MPI_Issend(input + 1, count, MPI_DOUBLE, next, 1, WORLD, &requests[4]);
    MPI_Ibsend(input + 2, count - 1, MPI_DOUBLE, next, 2, WORLD, &requests[5]);
    MPI_Waitall(6, requests, MPI_STATUSES_IGNORE);
    MPI_Sendrecv_replace(input, count, MPI_DOUBLE, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(input, count, MPI_DOUBLE, rank, 0, output + 3L * count, count, MPI_DOUBLE, rank, 0, WORLD,
                 MPI_STATUS_IGNORE);
}

static void test_truncation_and_matched_receive(double *input, double *output, int count)
{
    MPI_Request request;
    MPI_Message message;
    MPI_Isend(input, count, MPI_DOUBLE, next, 0, WORLD, &request);
    MPI_Mprobe(previous, 0, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    REQUIRE(MPI_Mrecv(output, count - 1, MPI_DOUBLE, &message, MPI_STATUS_IGNORE) != MPI_SUCCESS);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void test_freed_types_in_persistent_requests(double *input, double *output, int count)
{
    MPI_Request requests[2];
    MPI_Datatype strided = create_strided_type(count), reversed = create_reversed_type(count);
    MPI_Send_init(input, 1, strided, next, 0, WORLD, &requests[0]);
    MPI_Recv_init(output, 1, reversed, previous, 0, WORLD, &requests[1]);
    MPI_Type_free(&strided);
    MPI_Type_free(&reversed);
    for (int round = 0; round < 2; round++) {
        copy_memory(input, &(double){round + rank}, sizeof(double));
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void test_absolute_addresses(double *input, double *output, int count)
{
    MPI_Datatype types[2];
    for (int i = 0; i < 2; i++) {
        MPI_Aint addresses[2];
        MPI_Get_address(input + i * (long)count, &addresses[i]);
        MPI_Get_address(output + i * (long)count, &addresses[1 - i]);
        MPI_Type_create_hindexed_block(2, count, addresses, MPI_DOUBLE, &types[i]);
        MPI_Type_commit(&types[i]);
    }
    MPI_Sendrecv(MPI_BOTTOM, 1, types[0], next, 0, MPI_BOTTOM, 1, types[1], previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(&types[0]);
    MPI_Type_free(&types[1]);
}

static void test_packing(double *input, double *output, int count)
{
    MPI_Datatype strided = create_strided_type(count);
    int size = count * (int)sizeof(double);
    MPI_Pack(input, 1, strided, output, size, &(int){0}, WORLD);
    MPI_Unpack(output, size, &(int){0}, input + 2L * count, 1, strided, WORLD);
    MPI_Pack_external("external32", input, 1, strided, output + count, size, &(MPI_Aint){0});
    MPI_Unpack_external("external32", output + count, size, &(MPI_Aint){0}, input + 4L * count, 1, strided);
    MPI_Type_free(&strided);
}

static void test_rooted_collectives(double *input, double *output, int count)
{
    MPI_Bcast(input, count, MPI_DOUBLE, 1, WORLD);
    MPI_Gather(input + count, count, MPI_DOUBLE, output, count, MPI_DOUBLE, 0, WORLD);
    MPI_Scatter(input, count, MPI_DOUBLE, output + MAX_RANKS * (long)count, count, MPI_DOUBLE, 1, WORLD);
}

static void test_all_to_all(double *input, double *output, int count)
{
    MPI_Request request;
    MPI_Iallgather(input, count, MPI_DOUBLE, output, count, MPI_DOUBLE, WORLD, &request);
    MPI_Alltoall(input, count, MPI_DOUBLE, output + MAX_RANKS * (long)count, count, MPI_DOUBLE, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DOUBLE, input, count, MPI_DOUBLE, WORLD);
}

/* Rank 0's block is empty. */
static void test_varying_counts(double *input, double *output, int count)
{
    int counts[MAX_RANKS], offsets[MAX_RANKS], ones[MAX_RANKS], byte_offsets[MAX_RANKS];
    MPI_Datatype types[MAX_RANKS], strided = create_strided_type(count);
    for (int i = 0; i < rank_count; i++) {
        counts[i] = i == 0 ? 0 : count;
        offsets[i] = i == 0 ? 0 : (i - 1) * count;
        ones[i] = 1;
        byte_offsets[i] = i * 2 * count * (int)sizeof(double);
        types[i] = strided;
    }
    MPI_Alltoallw(input, ones, byte_offsets, types, output, ones, byte_offsets, types, WORLD);
    MPI_Allgatherv(output, counts[rank], MPI_DOUBLE, input, counts, offsets, MPI_DOUBLE, WORLD);
    MPI_Scatterv(input, counts, offsets, MPI_DOUBLE, input + MAX_RANKS * (long)count, counts[rank], MPI_DOUBLE, 0,
                 WORLD);
    MPI_Type_free(&strided);
}

static void test_neighbor_collectives(double *input, double *output, int count)
{
    MPI_Comm ring;
    MPI_Cart_create(WORLD, 1, &rank_count, (int[]){true}, false, &ring);
    MPI_Neighbor_alltoall(input, count, MPI_DOUBLE, output, count, MPI_DOUBLE, ring);
    MPI_Comm_free(&ring);
}

static void test_reductions(double *input, double *output, int count)
{
    MPI_Request request;
    MPI_Allreduce(input, output, count, MPI_DOUBLE, MPI_SUM, WORLD);
    MPI_Ireduce(input, output + count, count, MPI_DOUBLE, MPI_SUM, 1, WORLD, &request);
    MPI_Scan(input, output + 2L * count, count, MPI_DOUBLE, MPI_SUM, WORLD);
    MPI_Exscan(input, output + 3L * count, count, MPI_DOUBLE, MPI_PROD, WORLD);
    MPI_Reduce_scatter_block(input, output + 4L * count, count, MPI_DOUBLE, MPI_SUM, WORLD);
    MPI_Reduce_local(input, output + 5L * count, count, MPI_DOUBLE, MPI_SUM);
    MPI_Allreduce(input, output + 6L * count, SHORT_COUNT, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, input, count, MPI_DOUBLE, MPI_SUM, WORLD);
}

static void subtract_doubles(void *left, void *right, int *count, MPI_Datatype *type)
{
    REQUIRE(*type == MPI_DOUBLE);
    for (int i = 0; i < *count; i++) ((double *)right)[i] = ((double *)left)[i] - ((double *)right)[i];
}

static void test_user_operation(double *input, double *output, int count)
{
    MPI_Op operation;
    MPI_Op_create(subtract_doubles, false, &operation);
    MPI_Allreduce(input, output, count, MPI_DOUBLE, operation, WORLD);
    MPI_Op_free(&operation);
}

static void access_window(double *input, int count, int target, MPI_Aint base, MPI_Win window)
{
    MPI_Aint block = count * (MPI_Aint)sizeof(double);
    MPI_Datatype strided = create_strided_type(count);
    MPI_Put(input, count, MPI_DOUBLE, target, base, 1, strided, window);
    MPI_Get(input + count, count, MPI_DOUBLE, target, base + 2 * block, count, MPI_DOUBLE, window);
    MPI_Get_accumulate(input, count, MPI_DOUBLE, input + 2L * count, count, MPI_DOUBLE, target, base + 3 * block, 1,
                       strided, MPI_SUM, window);
    MPI_Fetch_and_op(input, input + 3L * count, MPI_DOUBLE, target, base + 5 * block, MPI_SUM, window);
    MPI_Compare_and_swap(input, input + CAPACITY - 1, input + 4L * count, MPI_INT64_T, target,
                         base + BUFFER_SIZE - (MPI_Aint)sizeof(double), window);
    MPI_Type_free(&strided);
}

static void test_windows(double *input, double *output, int count)
{
    MPI_Win window;
    MPI_Win_create(output, BUFFER_SIZE, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    access_window(input, count, next, 0, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    for (int target = 0; target < 2; target++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target ? rank : next, 0, window);
        access_window(input, count, target ? rank : next, 0, window);
        MPI_Win_unlock(target ? rank : next, window);
        MPI_Barrier(WORLD);
    }
    MPI_Win_free(&window);
}

/* The target sleeps, so that the library's own thread accesses its memory. */
static void test_dynamic_window(double *input, double *output, int count)
{
    MPI_Win window;
    MPI_Aint own_base, target_base;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
    MPI_Win_attach(window, output, BUFFER_SIZE);
    MPI_Get_address(output, &own_base);
    MPI_Sendrecv(&own_base, 1, MPI_AINT, previous, 0, &target_base, 1, MPI_AINT, next, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) usleep(10000);
    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, window);
    access_window(input, count, next, target_base, window);
    MPI_Win_unlock(next, window);
    MPI_Barrier(WORLD);
    MPI_Win_detach(window, output);
    MPI_Win_free(&window);
}

static void test_allocated_window(double *input, double *output, int count)
{
    MPI_Win window;
    void *memory;
    MPI_Win_allocate(BUFFER_SIZE, 1, MPI_INFO_NULL, WORLD, &memory, &window);
    copy_memory(memory, output, BUFFER_SIZE);
    MPI_Win_fence(0, window);
    access_window(input, count, next, 0, window);
    MPI_Win_fence(0, window);
    copy_memory(output, memory, BUFFER_SIZE);
    MPI_Win_free(&window);
}

static void test_file_access(double *input, double *output, int count)
{
    MPI_File file;
    MPI_Datatype strided = create_strided_type(count);
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    for (int i = 0; i < 2; i++) {
        MPI_File_set_view(file, 0, MPI_DOUBLE, MPI_DOUBLE, i ? "external32" : "native", MPI_INFO_NULL);
        MPI_Offset offset = (MPI_Offset)rank * count;
        REQUIRE(MPI_File_write_at_all(file, offset, input + i, count, MPI_DOUBLE, MPI_STATUS_IGNORE) == MPI_SUCCESS);
        MPI_Barrier(WORLD);
        REQUIRE(MPI_File_read_at(file, offset, output + 2L * i * count, 1, strided, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    }
    MPI_File_close(&file);
    MPI_Type_free(&strided);
}

#define CASE(name)                                                                                                     \
    {                                                                                                                  \
#name, name                                                                                                    \
    }
static const struct {
    const char *name;
    test_case *run;
} cases[] = {CASE(test_send_modes),
             CASE(test_truncation_and_matched_receive),
             CASE(test_freed_types_in_persistent_requests),
             CASE(test_absolute_addresses),
             CASE(test_packing),
             CASE(test_rooted_collectives),
             CASE(test_all_to_all),
             CASE(test_varying_counts),
             CASE(test_neighbor_collectives),
             CASE(test_reductions),
             CASE(test_user_operation),
             CASE(test_windows),
             CASE(test_dynamic_window),
             CASE(test_allocated_window),
             CASE(test_file_access)};

/* Each array has the input buffer and the output buffer. */
static double initial[2][CAPACITY], expected[2][CAPACITY], actual[2][CAPACITY], *device_buffers[2];

static void check_case(int index, int count)
{
    memcpy(expected, initial, sizeof expected);
    cases[index].run(expected[0], expected[1], count);
    REQUIRE(memcmp((char *)expected, (char *)initial, sizeof expected) != 0 || rank != 1);
    /* The two bits say which buffers are on the device. In the last three rounds the ranks differ. */
    for (int round = 0; round < 4; round++) {
        int device_mask = round == 0 ? 3 : (round + rank) % 4;
        double *buffers[2];
        for (int i = 0; i < 2; i++) {
            buffers[i] = device_mask >> i & 1 ? device_buffers[i] : actual[i];
            copy_memory(buffers[i], initial[i], BUFFER_SIZE);
        }
        cases[index].run(buffers[0], buffers[1], count);
        for (int i = 0; i < 2; i++)
            if (buffers[i] != actual[i]) copy_memory(actual[i], buffers[i], BUFFER_SIZE);
        if (memcmp((char *)actual, (char *)expected, sizeof expected) == 0) continue;
        fprintf(stderr, "rank %d: %s differs for count %d in round %d\n", rank, cases[index].name, count, round);
        exit(1);
    }
}

int main(int argc, char **argv)
{
    static char send_buffer[4 * BUFFER_SIZE];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &rank_count);
    REQUIRE(rank_count >= 2 && rank_count <= MAX_RANKS);
    next = (rank + 1) % rank_count;
    previous = (rank + rank_count - 1) % rank_count;
    MPI_Buffer_attach(send_buffer, sizeof send_buffer);
    MPI_Bcast(initial, 1, MPI_DOUBLE, 0, WORLD); /* a call before the driver is loaded */
    open_gpu();
    for (int i = 0; i < 2; i++) {
        device_buffers[i] = allocate_on_device(BUFFER_SIZE);
        for (int j = 0; j < CAPACITY - 1; j++) initial[i][j] = 1.0 / (1 + rank + 7 * i + 3 * j);
    }
    int is_done = false;
    for (int iteration = 0; !is_done; iteration++) {
        check_case(iteration % LENGTH(cases), SHORT_COUNT);
        check_case(iteration % LENGTH(cases), LONG_COUNT);
        if (rank == 0) printf("turn %d\n", iteration);
        is_done = argc > 1 ? access("stop", F_OK) == 0 : iteration == LENGTH(cases) - 1;
        MPI_Bcast(&is_done, 1, MPI_INT, 0, WORLD);
    }
    if (rank == 0) puts("done");
    return MPI_Finalize();
}
