// Survives its errors only if the launcher has chosen MPI_ERRORS_RETURN. Prints the size of the universe.
#include "check.h"

int main(void) {
    int *size, flag, rank;
    CHECK(MPI_Comm_rank(MPI_COMM_WORLD, &rank) != MPI_SUCCESS);
    OK(MPI_Init(NULL, NULL));
    FAILS(MPI_Send(&rank, 1, MPI_INT, 99, 0, MPI_COMM_WORLD), MPI_ERR_RANK);
    FAILS(MPI_Send(&rank, 1, MPI_INT, 99, 0, MPI_COMM_SELF), MPI_ERR_RANK);
    OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &size, &flag));
    printf("%d\n", *size);
    OK(MPI_Finalize());
}
