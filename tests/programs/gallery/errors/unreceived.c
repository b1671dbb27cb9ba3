// Nobody receives the message.
// ranks: 2
// says: a message on MPI_COMM_WORLD was never received
// says: rank 0: MPI_Send in play (unreceived.c:10) sends 1 x MPI_INT to rank 1 with tag 3
// says: rank 1: has finalized without a receive for it
#include "../gallery.h"

static void play(int rank, int size) {
    (void)size;
    if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, 3, MPI_COMM_WORLD);
}
