// One rank takes the maximum, again and again.
// ranks: 3
// says: differs in operation
// says: uses MPI_SUM
// says: rank 2: MPI_Allreduce in play (wrong_operation.c:12) uses MPI_MAX
// says: has found 1 error
#include "../gallery.h"

static void play(int rank, int size) {
    (void)size;
    for (int turn = 0, result; turn < 5; turn++)
        MPI_Allreduce(&rank, &result, 1, MPI_INT, rank == 2 ? MPI_MAX : MPI_SUM, MPI_COMM_WORLD);
}
