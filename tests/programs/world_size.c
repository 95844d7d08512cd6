/* Appends the size of MPI_COMM_WORLD to the file "sizes", and then runs its argument, if any, as a shell command. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    FILE *sizes = fopen("sizes", "a");
    if (!sizes || fprintf(sizes, "%d\n", size) < 0 || fclose(sizes)) return 1;
    int status = argc > 1 ? system(argv[1]) : 0; /* NOLINT(cert-env33-c) */
    MPI_Finalize();
    return status != 0;
}
