// Integers arrive as floats, once the fast path has warmed up.
// ranks: 2
// says: the type signatures of a message on MPI_COMM_WORLD differ
// says: rank 0: MPI_Send in play (wrong_type.c:14) sends 2 x MPI_INT to rank 1 with tag 9
// says: rank 1: MPI_Recv in play (wrong_type.c:15) receives 4 x MPI_FLOAT from rank 0 with tag 9
// says: has found 1 error
#include "../gallery.h"

static void play(int rank, int size) {
    (void)size;
    int values[4] = {0};
    for (int turn = 0; turn < 10; turn++) {
        MPI_Datatype expected = turn < 9 ? MPI_INT : MPI_FLOAT;
        if (rank == 0) MPI_Send(values, 2, MPI_INT, 1, turn, MPI_COMM_WORLD);
        if (rank == 1) MPI_Recv(values, 4, expected, 0, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}
