/* Prints the milliseconds that a long Allreduce, Bcast and Allgather take: the best of four calls, each until all are done. */
#include <mpi.h>
#include <stdio.h>

enum { COUNT = 1 << 20, CALLS = 3 };
static double out[COUNT], in[COUNT];

static double time_call(int which, int size) {
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    if (which == 0) MPI_Allreduce(out, in, COUNT, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (which == 1) MPI_Bcast(in, COUNT, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    if (which == 2) MPI_Allgather(out, COUNT / size, MPI_DOUBLE, in, COUNT / size, MPI_DOUBLE, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Wtime() - start;
}

int main(void) {
    int rank, size;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int which = 0; which < 3; which++) {
        double best = time_call(which, size);
        for (int call = 0; call < CALLS; call++) {
            double seconds = time_call(which, size);
            if (seconds < best) best = seconds;
        }
        if (rank == 0) printf(" %.0f |", 1e3 * best);
    }
    if (rank == 0) printf("\n");
    return MPI_Finalize();
}
