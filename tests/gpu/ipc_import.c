/* Usage: mpirun -n 2 ipc_import dlsym|lookup
 *
 * When the file "open" exists, rank 1 opens device memory of rank 0 by CUDA IPC, and when "release" exists, closes it.
 * The argument says how it finds the driver's functions; "lookup" is as the CUDA runtime does. */
#include "driver.h"

#include <mpi.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    char bytes[64];
} ipc_handle;

typedef int lookup_function(const char *name, void **function, int version, uint64_t flags, int *status);

static void *look_up_function(const char *name)
{
    lookup_function *look_up = find_driver_function("cuGetProcAddress_v2");
    void *function;
    REQUIRE(look_up("cuGetProcAddress", &function, 12000, 0, NULL) == 0 && function);
    look_up = function;
    REQUIRE(look_up(name, &function, 12000, 0, NULL) == 0 && function);
    return function;
}

static void report_and_wait(const char *line, const char *file)
{
    puts(line);
    fflush(stdout);
    while (access(file, F_OK) != 0) usleep(1000);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    open_gpu();
    int is_lookup = strcmp(argv[1], "lookup") == 0;
    int (*open_handle)(void **, ipc_handle, unsigned) =
        is_lookup ? look_up_function("cuIpcOpenMemHandle") : find_driver_function("cuIpcOpenMemHandle_v2");
    int (*close_handle)(void *) =
        is_lookup ? look_up_function("cuIpcCloseMemHandle") : find_driver_function("cuIpcCloseMemHandle");
    long value = 42;
    void *memory = allocate_on_device(2 << 20);
    if (rank == 0) copy_memory(memory, &value, sizeof value);
    report_and_wait("ready", "open");

    ipc_handle handle = {{0}};
    REQUIRE(open_handle(&(void *){NULL}, handle, 1) != 0);
    if (rank == 0) CALL_DRIVER(cuIpcGetMemHandle, &handle, memory);
    MPI_Bcast(&handle, sizeof handle, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (rank == 1) {
        REQUIRE(open_handle(&memory, handle, 1) == 0);
        report_and_wait("opened", "release");
        value = 0;
        copy_memory(&value, memory, sizeof value);
        REQUIRE(value == 42 && close_handle(memory) == 0);
        report_and_wait("released", "stop");
    }
    MPI_Finalize();
    return 0;
}
