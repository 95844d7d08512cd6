/* Heat diffusion in a ring of ranks, whose halo rows go from device to device. It prints a checksum once the file
 * "stop" exists. */
#include <cuda_runtime.h>
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
#include <utility>
#include <vector>

enum { ROW_COUNT = 64, COLUMN_COUNT = 1 << 17, ITERATION_COUNT = 400 };

__global__ void update_grid(const double *grid, double *next_grid)
{
    int column = blockIdx.x * blockDim.x + threadIdx.x, index = (blockIdx.y + 1) * COLUMN_COUNT + column;
    double right = grid[column + 1 < COLUMN_COUNT ? index + 1 : index];
    next_grid[index] = (grid[index] + right + grid[index - COLUMN_COUNT] + grid[index + COLUMN_COUNT]) / 4;
}

static void require_success(cudaError_t error)
{
    if (error == cudaSuccess) return;
    fprintf(stderr, "CUDA has failed: %s\n", cudaGetErrorName(error));
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void shift_row(double *grid, int sent_row, int destination, int received_row, int source)
{
    MPI_Sendrecv(grid + sent_row * COLUMN_COUNT, COLUMN_COUNT, MPI_DOUBLE, destination, 0,
                 grid + received_row * COLUMN_COUNT, COLUMN_COUNT, MPI_DOUBLE, source, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    int rank, rank_count;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    int next = (rank + 1) % rank_count, previous = (rank + rank_count - 1) % rank_count;
    std::vector<double> values((ROW_COUNT + 2) * COLUMN_COUNT);
    size_t size = values.size() * sizeof(double);
    for (size_t i = 0; i < values.size(); i++) values[i] = (i * 7919 + rank * 104729) % 1009;
    double *grid, *next_grid;
    require_success(cudaMalloc(&grid, size));
    require_success(cudaMalloc(&next_grid, size));
    require_success(cudaMemcpy(grid, values.data(), size, cudaMemcpyDefault));
    for (int iteration = 0; iteration < ITERATION_COUNT; iteration++) {
        require_success(cudaDeviceSynchronize());
        shift_row(grid, 1, previous, ROW_COUNT + 1, next);
        shift_row(grid, ROW_COUNT, next, 0, previous);
        update_grid<<<dim3(COLUMN_COUNT / 256, ROW_COUNT), 256>>>(grid, next_grid);
        std::swap(grid, next_grid);
        if (rank == 0) printf("iteration %d\n", iteration);
        usleep(5000);
    }
    while (access("stop", F_OK) != 0) usleep(5000);
    require_success(cudaMemcpy(values.data(), grid, size, cudaMemcpyDefault));
    unsigned long checksum = 0;
    const unsigned char *bytes = (const unsigned char *)&values[COLUMN_COUNT];
    for (size_t i = 0; i < sizeof(double) * ROW_COUNT * COLUMN_COUNT; i++) checksum = checksum * 1000003 + bytes[i];
    MPI_Allreduce(MPI_IN_PLACE, &checksum, 1, MPI_UNSIGNED_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("result %lx\n", checksum);
    return MPI_Finalize();
}
