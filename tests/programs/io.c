/* MPI-IO. */
#include "harness.h"

#include <fcntl.h>
#include <unistd.h>

enum { ROWS = 3000 };

static MPI_File open_file(const char *name, int more)
{
    MPI_File file;
    CHECK(MPI_File_open(WORLD, name, MPI_MODE_CREATE | MPI_MODE_RDWR | more, MPI_INFO_NULL, &file) == MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

/* Each turn adds 1 to each rank's column in place, so a file that was not rolled back has too much. */
SCENARIO(file_views)
{
    int column[ROWS] = {0}, count;
    unsigned char bytes[4];
    MPI_Datatype strided;
    MPI_Status status;
    MPI_File file = open_file("matrix", 0);
    MPI_Type_create_subarray(2, (int[]){ROWS, size}, (int[]){ROWS, 1}, (int[]){0, rank}, MPI_ORDER_C, MPI_INT,
                             &strided);
    MPI_Type_commit(&strided);
    MPI_File_set_view(file, 0, MPI_INT, strided, "external32", MPI_INFO_NULL);
    MPI_File_read_all(file, column, ROWS, MPI_INT, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(count == (turn ? ROWS : 0));
    for (int i = 0; i < ROWS; i++) {
        CHECK(!turn || column[i] == turn - 1 + i * rank);
        column[i] = turn + i * rank;
    }
    MPI_File_write_at_all(file, 0, column, ROWS, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
    MPI_File_read_at(file, 4L * (size + next), bytes, 4, MPI_BYTE, MPI_STATUS_IGNORE);
    CHECK((bytes[1] << 16 | bytes[2] << 8 | bytes[3]) == turn + next);
    MPI_File_close(&file), MPI_Type_free(&strided);
}

SCENARIO(shared_pointer)
{
    int *all = allocate(sizeof(int) * 2 * size), sum = 0;
    MPI_Offset end;
    MPI_Request request;
    MPI_File file = open_file("log", MPI_MODE_APPEND);
    MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    FAILS(MPI_ERR_UNSUPPORTED_DATAREP,
          MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, rank == size - 1 ? "odd" : "native", MPI_INFO_NULL));
    MPI_File_iwrite_shared(file, &rank, 1, MPI_INT, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_sync(file), MPI_Barrier(WORLD);
    MPI_File_get_size(file, &end);
    CHECK(end == 8L * size * (turn + 1));
    MPI_File_read_at(file, end - 8L * size, all, 2 * size, MPI_INT, MPI_STATUS_IGNORE);
    for (int i = 0; i < size; i++) CHECK(all[i] == i), sum += all[size + i];
    CHECK(sum == size * (size - 1) / 2);
    MPI_File_close(&file);
    FAILS(MPI_ERR_NO_SUCH_FILE, MPI_File_open(WORLD, "missing", MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
    free(all);
}

/* The descriptor is closed behind the library's back. */
SCENARIO(failing_close)
{
    int fd = open("/dev/null", O_RDONLY);
    close(fd);
    MPI_File file;
    MPI_File_open(MPI_COMM_SELF, "closed", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    CHECK(close(fd) == 0);
    FAILS(MPI_ERR_IO, MPI_File_close(&file));
    CHECK(MPI_File_close(&file) == MPI_SUCCESS && file == MPI_FILE_NULL);
}
