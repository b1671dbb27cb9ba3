// A library that is handed a communicator.
#include <mpi.h>

int sum_of_ranks(MPI_Comm comm) {
    int sum;
    MPI_Comm_rank(comm, &sum);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
    return sum;
}
