// Two communicators, in opposite orders.
// ranks: 2
// says: waiting for the rest of "first"
// says: waiting for the rest of "second"
// says: a cycle of waits: rank 0 -> rank 1 -> rank 0
#include "../gallery.h"

static void play(int rank, int size) {
    (void)size;
    MPI_Comm comms[2];
    for (int i = 0; i < 2; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
        MPI_Comm_set_name(comms[i], i == 0 ? "first" : "second");
    }
    MPI_Barrier(comms[rank]);
    MPI_Barrier(comms[1 - rank]);
}
