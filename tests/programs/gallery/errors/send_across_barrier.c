// A persistent send is waited for before the barrier, and received after it.
// ranks: 2
// says: relies on buffering
// says: rank 0: MPI_Wait in play (send_across_barrier.c:13) may wait for rank 1
// says: rank 1: MPI_Barrier in play (send_across_barrier.c:16) may wait for rank 0
#include "../gallery.h"

static void play(int rank, int size) {
    if (rank == 0) {
        MPI_Request request;
        MPI_Send_init(&size, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Request_free(&request);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(&size, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
