// After many barriers, one rank wants a message that nobody sends.
// ranks: 6
// says: ranks 0-3, 5: MPI_Barrier in play (late_odd_rank.c:13)
// says: waiting for the rest of MPI_COMM_WORLD
// says: rank 4: MPI_Recv in play (late_odd_rank.c:12)
#include "../gallery.h"

static void play(int rank, int size) {
    (void)size;
    int value = 0;
    for (int step = 0; step < 50; step++) {
        if (rank == 4 && step == 40) MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}
