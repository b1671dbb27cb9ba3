// Each rank is in another collective.
// ranks: 2
// says: collectives differ on MPI_COMM_WORLD: rank 0 is in MPI_Reduce, but rank 1 is in MPI_Bcast
#include "../gallery.h"

static void play(int rank, int size) {
    (void)size;
    int sum = 0;
    if (rank == 0) MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Bcast(&sum, 1, MPI_INT, 0, MPI_COMM_WORLD);
}
