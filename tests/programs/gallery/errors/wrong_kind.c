// One rank gathers while the other reduces.
// ranks: 2
// says: a collective on MPI_COMM_WORLD differs in kind
// says: rank 0: MPI_Gather in play (wrong_kind.c:11)
// says: rank 1: MPI_Reduce in play (wrong_kind.c:12)
#include "../gallery.h"

static void play(int rank, int size) {
    (void)size;
    int all[2];
    if (rank == 0) MPI_Gather(&rank, 1, MPI_INT, all, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Reduce(&rank, all, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
}
