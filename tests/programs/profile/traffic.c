// Known traffic. Rank r sends 10 messages of 100 * (r + 1) bytes to the next, and rank 0 is late for the barrier.
#include "check.h"
#include <unistd.h>

int main(void) {
    OK(MPI_Init(NULL, NULL));
    MPI_Comm ring;
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &ring));
    OK(MPI_Comm_set_name(ring, "</script><img src=x onerror=\"document.title='ran'\"><!--"));
    int rank = rank_in(ring), size = size_of(ring), next = (rank + 1) % size, previous = (rank + size - 1) % size;
    char *out = calloc(size, 100), *in = calloc(size, 100);
    MPI_Request requests[2];
    OK(MPI_Send_init(out, 25 * (rank + 1), MPI_INT, next, 0, ring, &requests[1]));
    for (int turn = 0; turn < 10; turn++) {
        OK(MPI_Irecv(in, 25 * size, MPI_INT, previous, 0, ring, &requests[0]));
        OK(turn < 7 ? MPI_Send(out, 25 * (rank + 1), MPI_INT, next, 0, ring) : MPI_Start(&requests[1]));
        OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    }
    OK(MPI_Request_free(&requests[1]));
    OK(MPI_Send(out, 1, MPI_INT, MPI_PROC_NULL, 0, ring));
    OK(MPI_Gather(out, 3, MPI_INT, in, 3, MPI_INT, 1, MPI_COMM_WORLD));
    OK(MPI_Allreduce(out, in, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD));

    MPI_Win win;
    OK(MPI_Win_create(out, 100, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    OK(MPI_Win_fence(0, win));
    if (rank == 0) OK(MPI_Get(in, 5, MPI_DOUBLE, size - 1, 0, 5, MPI_DOUBLE, win));
    OK(MPI_Win_fence(0, win));
    OK(MPI_Win_free(&win));

    if (rank == 0) sleep(1);
    OK(MPI_Barrier(MPI_COMM_WORLD));
    OK(MPI_Finalize());
}
