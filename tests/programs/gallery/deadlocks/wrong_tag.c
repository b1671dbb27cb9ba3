// The tags differ.
// ranks: 2
// says: rank 1: MPI_Recv in play (wrong_tag.c:12)
// says: rank 1 has an unreceived message from rank 0 that differs only in its tag: tag 1, not tag 2
// says: rank 0, awaited by rank 1, has already finalized
#include "../gallery.h"

static void play(int rank, int size) {
    (void)size;
    int value = 0;
    if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 1, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
