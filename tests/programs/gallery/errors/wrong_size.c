// The root sends less than the others expect.
// ranks: 2
// says: differs in size
// says: sends 2 x MPI_DOUBLE (16 bytes) to rank 1
// says: expects 3 x MPI_DOUBLE (24 bytes) from rank 0
#include "../gallery.h"

static void play(int rank, int size) {
    (void)size;
    double values[3] = {0};
    MPI_Request request;
    MPI_Ibcast(values, rank == 0 ? 2 : 3, MPI_DOUBLE, 0, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}
