// A row and a column share their corner.
// ranks: 2
// says: receive buffers overlap
// says: MPI_Irecv in play (overlapping_receives.c:15) is still pending
// says: MPI_Irecv in play (overlapping_receives.c:16) receives into the same memory
#include "../gallery.h"

static void play(int rank, int size) {
    (void)size;
    int grid[4][4], out[4] = {0};
    MPI_Datatype column;
    MPI_Request requests[2];
    MPI_Type_vector(4, 1, 4, MPI_INT, &column);
    MPI_Type_commit(&column);
    MPI_Irecv(&grid[0][1], 1, column, 1 - rank, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(grid[3], 4, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD, &requests[1]);
    for (int tag = 0; tag < 2; tag++) MPI_Send(out, 4, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}
