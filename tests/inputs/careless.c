/* Does the wrong thing that its argument names with a buffer, or nothing wrong. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    int *out = malloc(sizeof *out), in = 0;
    MPI_Request requests[2];
    MPI_Init(&argc, &argv);
    if (strcmp(argv[1], "undefined") != 0) *out = 7;
    MPI_Irecv(&in, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]);
    MPI_Isend(out, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[1]);
    if (!strcmp(argv[1], "early")) in = 1;
    if (!strcmp(argv[1], "changed")) *out = 8;
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    free(out);
    return MPI_Finalize() || in != 7;
}
