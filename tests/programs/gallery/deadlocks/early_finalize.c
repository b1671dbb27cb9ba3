// The last rank leaves the loop one turn early.
// ranks: 3
// says: rank 0: MPI_Recv in play (early_finalize.c:12)
// says: ranks 1-2: MPI_Finalize in main
// says: rank 2, awaited by rank 0, has already finalized
#include "../gallery.h"

static void play(int rank, int size) {
    (void)size;
    for (int turn = rank == 2, value; turn < 3; turn++) {
        if (rank == 2) MPI_Send(&turn, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}
