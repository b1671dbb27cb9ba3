// Equally many bytes, of other types.
// ranks: 2
// says: differs in type signature
// says: 1 x MPI_FLOAT (4 bytes)
// says: 1 x MPI_INT (4 bytes)
#include "../gallery.h"

static void play(int rank, int size) {
    (void)size;
    int all[2];
    MPI_Allgather(&rank, 1, rank == 0 ? MPI_INT : MPI_FLOAT, all, 1, MPI_INT, MPI_COMM_WORLD);
}
