/* The programs of bench/gpu.py:
 *
 *     gpu messages      on 2 ranks: microseconds for one message, from device to device and staged by hand
 *     gpu hold GIB      fills that much device memory and uses the GPU until the file "stop" exists, without MPI
 *     gpu suspend PID   has the driver move that process's GPU state into its host memory */
#include "timing.h"

#include <cuda.h>
#include <cuda_runtime.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define CHECK(call)                                                                                                    \
    do {                                                                                                               \
        int result = (call);                                                                                           \
        if (result != 0) {                                                                                             \
            fprintf(stderr, "%s returned %d\n", #call, result);                                                        \
            exit(1);                                                                                                   \
        }                                                                                                              \
    } while (0)

enum { MAX_MESSAGE_SIZE = 64 << 20 };

static int rank;
static char *device_buffer, *pinned_buffer;

static double get_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static void run_round_trip(char *buffer, int size, bool is_staged)
{
    for (int sender = 0; sender < 2; sender++) {
        if (rank == sender) {
            if (is_staged) CHECK(cudaMemcpy(buffer, device_buffer, size, cudaMemcpyDeviceToHost));
            MPI_Send(buffer, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(buffer, size, MPI_BYTE, sender, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            if (is_staged) CHECK(cudaMemcpy(device_buffer, buffer, size, cudaMemcpyHostToDevice));
        }
    }
}

static void send_direct(int size) { run_round_trip(device_buffer, size, false); }
static void send_staged(int size) { run_round_trip(pinned_buffer, size, true); }

static void measure_messages(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    CHECK(cudaMalloc(&device_buffer, MAX_MESSAGE_SIZE));
    CHECK(cudaMallocHost(&pinned_buffer, MAX_MESSAGE_SIZE));
    for (int size = 1 << 10; size <= MAX_MESSAGE_SIZE; size *= 4) {
        double direct = time_of(send_direct, size) / 2, staged = time_of(send_staged, size) / 2;
        if (rank == 0) printf("%d %.1f %.1f\n", size, direct, staged);
    }
    MPI_Finalize();
}

/* The values do not compress. */
__global__ void fill_words(unsigned long *words, size_t count)
{
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        unsigned long value = (i + 1) * 0x9e3779b97f4a7c15;
        words[i] = (value ^ value >> 29) * 0xbf58476d1ce4e5b9;
    }
}

static void hold_memory(size_t size)
{
    unsigned long *words;
    CHECK(cudaMalloc(&words, size));
    fill_words<<<1024, 256>>>(words, size / sizeof *words);
    CHECK(cudaDeviceSynchronize());
    puts("ready");
    fflush(stdout);
    double longest_stall = 0, previous = get_seconds();
    for (bool is_last = false; !is_last; usleep(1000)) {
        is_last = access("stop", F_OK) == 0;
        fill_words<<<1, 256>>>(words, 256);
        CHECK(cudaDeviceSynchronize());
        double now = get_seconds();
        longest_stall = fmax(longest_stall, now - previous);
        previous = now;
    }
    printf("stall %.3f\n", longest_stall);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "messages") == 0) {
        measure_messages();
    } else if (argc == 3 && strcmp(argv[1], "hold") == 0) {
        hold_memory((size_t)atoi(argv[2]) << 30);
    } else if (argc == 3 && strcmp(argv[1], "suspend") == 0) {
        CHECK(cuCheckpointProcessLock(atoi(argv[2]), NULL));
        CHECK(cuCheckpointProcessCheckpoint(atoi(argv[2]), NULL));
    } else {
        fputs("usage: gpu messages | hold GIB | suspend PID\n", stderr);
        return 2;
    }
    return 0;
}
