// Only the root broadcasts.
// ranks: 3
// says: some ranks skipped a collective on MPI_COMM_WORLD
// says: rank 0: MPI_Bcast in play (skipped_collective.c:8) is not called by these ranks of the communicator: 1, 2
#include "../gallery.h"

static void play(int rank, int size) {
    if (rank == 0) MPI_Bcast(&size, 1, MPI_INT, 0, MPI_COMM_WORLD);
}
