/* Ranks 0 and 1 make contact. Then, by argument: rank 1 computes while rank 0 has more to send than fits, or runs a
 * shell command while rank 0 waits for it or sends to it. */
#include "check.h"
#include <unistd.h>

static char bytes[64 << 20];

int main(int argc, char **argv) {
    OK(MPI_Init(&argc, &argv));
    int rank = rank_in(MPI_COMM_WORLD);
    const char *plot = argc > 1 ? argv[1] : "";
    OK(MPI_Barrier(MPI_COMM_WORLD));
    if (strcmp(plot, "compute") == 0) {
        if (rank == 1) sleep(atoi(argv[2]));
        for (int i = 0; i < 1024; i++) {
            if (rank == 0) OK(MPI_Send(bytes, 64 << 10, MPI_BYTE, 1, 0, MPI_COMM_WORLD));
            if (rank == 1) OK(MPI_Recv(bytes, 64 << 10, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        }
    } else if (*plot && rank == 1) {
        CHECK_EQ(system(argv[2]), 0);
        pause();
    } else if (strcmp(plot, "wait") == 0) {
        OK(MPI_Recv(bytes, 1, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    } else if (strcmp(plot, "send") == 0) {
        for (;; usleep(1000)) OK(MPI_Send(bytes, 64 << 10, MPI_BYTE, 1, 0, MPI_COMM_WORLD));
    }
    OK(MPI_Finalize());
}
