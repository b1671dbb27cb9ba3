// Everyone receives before sending.
// ranks: 4
// says: ranks 0-3: MPI_Recv in play (ring.c:10)
// says: a message from ranks 3, 0, 1, 2 respectively with tag 7 on MPI_COMM_WORLD
// says: a cycle of waits: rank 0 -> rank 3 -> rank 2 -> rank 1 -> rank 0
#include "../gallery.h"

static void play(int rank, int size) {
    int token;
    MPI_Recv(&token, 1, MPI_INT, (rank + size - 1) % size, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(&token, 1, MPI_INT, (rank + 1) % size, 7, MPI_COMM_WORLD);
}
