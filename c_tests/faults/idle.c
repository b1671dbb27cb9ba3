// Ranks that wait 2 s, in a barrier or for room to send, use under 5% of a core.
// ranks: 2 3
// long: it sleeps
#include "usage.h"

static void barrier(int rank) {
    (void)rank;
    OK(MPI_Barrier(MPI_COMM_WORLD));
}

static void overfill(int rank) {
    static char bytes[32 << 10];
    for (int i = 0; i < 500; i++) {
        if (rank == 0) OK(MPI_Recv(bytes, sizeof bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        if (rank == 1) OK(MPI_Send(bytes, sizeof bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD));
    }
}

static void wait_for_rank_0(void (*call)(int rank), const char *where) {
    int rank = rank_in(MPI_COMM_WORLD);
    OK(MPI_Barrier(MPI_COMM_WORLD));
    double before = cpu_seconds();
    if (rank == 0) sleep(2);
    call(rank);
    if (rank > 0 && cpu_seconds() - before > 0.05 * 2) FAIL("%s took %.3f s of CPU time", where, cpu_seconds() - before);
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    wait_for_rank_0(barrier, "the barrier");
    if (size_of(MPI_COMM_WORLD) == 2) wait_for_rank_0(overfill, "sending");
    OK(MPI_Finalize());
}
