// Each waits for its receive before it sends. A second receive is pending too, but not waited for.
// ranks: 2
// says: ranks 0-1: MPI_Wait in play (wait_before_send.c:17)
// says: with tag 5 on an unnamed communicator of 2 ranks
// says: a cycle of waits
// never: tag 99
#include "../gallery.h"

static void play(int rank, int size) {
    (void)size;
    int other, value;
    MPI_Comm copy;
    MPI_Request later, first;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Irecv(&other, 1, MPI_INT, 1 - rank, 99, copy, &later);
    MPI_Irecv(&value, 1, MPI_INT, 1 - rank, 5, copy, &first);
    MPI_Wait(&first, MPI_STATUS_IGNORE);
    MPI_Send(&rank, 1, MPI_INT, 1 - rank, 5, copy);
}
