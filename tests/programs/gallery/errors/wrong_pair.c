// The counts of one pair differ.
// ranks: 3
// says: differs in size
// says: rank 1: MPI_Alltoallv in play (wrong_pair.c:11) sends 1 x MPI_INT (4 bytes) to rank 2
// says: rank 2: MPI_Alltoallv in play (wrong_pair.c:11) expects 2 x MPI_INT (8 bytes) from rank 1
#include "../gallery.h"

static void play(int rank, int size) {
    (void)size;
    int out[6] = {0}, in[6], places[] = {0, 2, 4}, sends[] = {2, 2, rank == 1 ? 1 : 2}, receives[] = {2, 2, 2};
    MPI_Alltoallv(out, sends, places, MPI_INT, in, receives, places, MPI_INT, MPI_COMM_WORLD);
}
