// The communicators differ, and the name of one would steer a terminal.
// ranks: 2
// says: rank 1: MPI_Probe in play (wrong_communicator.c:14)
// says: a message from any rank with any tag on "halo\u{1b}[2J"
// says: differs only in its communicator: MPI_COMM_WORLD, not "halo\u{1b}[2J"
#include "../gallery.h"

static void play(int rank, int size) {
    (void)size;
    MPI_Comm halo;
    MPI_Comm_dup(MPI_COMM_WORLD, &halo);
    MPI_Comm_set_name(halo, "halo\033[2J");
    if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, halo, MPI_STATUS_IGNORE);
}
