// Nobody waits for the send.
// ranks: 2
// says: a request was leaked
// says: rank 0: MPI_Isend in play (leaked_request.c:12) starts it
// says: rank 0: MPI_Finalize in main
#include "../gallery.h"

static void play(int rank, int size) {
    (void)size;
    static int value;
    MPI_Request request;
    if (rank == 0) MPI_Isend(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
