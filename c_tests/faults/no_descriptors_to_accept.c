// A rank that has used up its descriptors cannot take a call, and says what it lacks.
// ranks: 2
// transports: tcp
// fails: accepting a connection: Too many open files
#include "usage.h"

int main(void) {
    OK(MPI_Init(NULL, NULL));
    if (rank_in(MPI_COMM_WORLD) == 0) {
        OK(MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD));
    } else {
        limit(RLIMIT_NOFILE, 3);
        OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    }
    OK(MPI_Finalize());
}
