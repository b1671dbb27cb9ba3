// The buffer is used again before its send is complete.
// ranks: 2
// says: a send buffer was changed in flight
// says: rank 0: MPI_Isend in play (changed_buffer.c:15)
// says: rank 0: MPI_Waitall in play (changed_buffer.c:18)
// says: has found 1 error
#include "../gallery.h"

static void play(int rank, int size) {
    (void)size;
    int value;
    MPI_Request requests[2];
    for (int turn = 0; turn < 2; turn++) {
        value = turn;
        if (rank == 0) MPI_Isend(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[turn]);
        if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    if (rank == 0) MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}
