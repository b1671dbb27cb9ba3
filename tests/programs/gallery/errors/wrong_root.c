// Each takes itself for the root.
// ranks: 2
// says: differs in root
// says: rank 0: MPI_Bcast in play (wrong_root.c:9) has root 0
// says: rank 1: MPI_Bcast in play (wrong_root.c:9) has root 1
#include "../gallery.h"

static void play(int rank, int size) {
    MPI_Bcast(&size, 1, MPI_INT, rank, MPI_COMM_WORLD);
}
