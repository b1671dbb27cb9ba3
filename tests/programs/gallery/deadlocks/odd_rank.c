// One rank wants a message that is sent only after the barrier.
// ranks: 5
// says: ranks 0-2, 4: MPI_Barrier in play (odd_rank.c:13)
// says: waiting for the rest of MPI_COMM_WORLD
// says: rank 3: MPI_Recv in play (odd_rank.c:12)
// says: rank 3 is the odd one out: the other 4 are alike
#include "../gallery.h"

static void play(int rank, int size) {
    (void)size;
    int value = 0;
    if (rank == 3) MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) MPI_Send(&value, 1, MPI_INT, 3, 0, MPI_COMM_WORLD);
}
