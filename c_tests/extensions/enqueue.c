// On a communicator without a stream, MPICH's queued operations run in the order of the calls.
// ranks: 1 3
// transports: sm
// abis: mpich
#include "check.h"

// MPICH 4.0's header is older than these.
__typeof__(MPI_Send) MPIX_Send_enqueue;
__typeof__(MPI_Recv) MPIX_Recv_enqueue;
__typeof__(MPI_Isend) MPIX_Isend_enqueue;
__typeof__(MPI_Irecv) MPIX_Irecv_enqueue;
__typeof__(MPI_Wait) MPIX_Wait_enqueue;
__typeof__(MPI_Waitall) MPIX_Waitall_enqueue;
__typeof__(MPI_Allreduce) MPIX_Allreduce_enqueue;

int main(void) {
    OK(MPI_Init(NULL, NULL));
    MPI_Comm comm = MPI_COMM_WORLD;
    int rank = rank_in(comm), size = size_of(comm), right = (rank + 1) % size, left = (rank + size - 1) % size;
    int got[2] = {-1, -1}, sum;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    OK(MPIX_Irecv_enqueue(&got[0], 1, MPI_INT, left, 0, comm, &requests[0]));
    OK(MPIX_Send_enqueue(&rank, 1, MPI_INT, right, 0, comm));
    OK(MPIX_Isend_enqueue(&size, 1, MPI_INT, right, 0, comm, &requests[1]));
    OK(MPIX_Recv_enqueue(&got[1], 1, MPI_INT, left, 0, comm, MPI_STATUS_IGNORE));
    OK(MPIX_Wait_enqueue(&requests[1], MPI_STATUS_IGNORE));
    OK(MPIX_Waitall_enqueue(2, requests, statuses));
    CHECK(got[0] == left && got[1] == size && statuses[0].MPI_SOURCE == left && requests[0] == MPI_REQUEST_NULL);
    OK(MPIX_Allreduce_enqueue(&rank, &sum, 1, MPI_INT, MPI_SUM, comm));
    CHECK_EQ(sum, size * (size - 1) / 2);
    OK(MPI_Finalize());
}
