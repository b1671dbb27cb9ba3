// Both send first, and more than any library buffers.
// ranks: 2
// says: ranks 0-1: MPI_Send in play (long_sends.c:11)
// says: ranks 1, 0 respectively to receive 8388608 bytes with tag 0
// says: a cycle of waits: rank 0 -> rank 1 -> rank 0
#include "../gallery.h"

static void play(int rank, int size) {
    (void)size;
    static double out[1 << 20], in[1 << 20];
    MPI_Send(out, LENGTH(out), MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD);
    MPI_Recv(in, LENGTH(in), MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
