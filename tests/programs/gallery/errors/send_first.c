// Everyone sends before receiving, which works while messages are short.
// ranks: 3
// says: the program relies on buffering
// says: rank 0: MPI_Send in play (send_first.c:11) may wait for rank 1
// says: rank 2: MPI_Send in play (send_first.c:11) may wait for rank 0
// says: has found 1 error
#include "../gallery.h"

static void play(int rank, int size) {
    for (int turn = 0, token; turn < 400; turn++) {
        MPI_Send(&turn, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD);
        MPI_Recv(&token, 1, MPI_INT, (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}
