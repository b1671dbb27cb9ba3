// A rank that has used up its descriptors cannot connect to a peer, and says what it lacks.
// ranks: 2
// transports: tcp
// fails: Too many open files
#include "usage.h"

int main(void) {
    OK(MPI_Init(NULL, NULL));
    if (rank_in(MPI_COMM_WORLD) == 0) {
        CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}), 0);
        OK(MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD));
    } else {
        OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    }
    OK(MPI_Finalize());
}
