// A probe lets the program test its barrier before it shows a message that was sent after that barrier.
// ranks: 2
// unchecked: it makes very many calls
#include "check.h"

static int probes(int source, int is_matched, char *round) {
    int flag;
    MPI_Message message;
    if (is_matched) OK(MPI_Improbe(source, 7, MPI_COMM_WORLD, &flag, &message, MPI_STATUS_IGNORE));
    else OK(MPI_Iprobe(source, 7, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE));
    if (flag && is_matched) OK(MPI_Mrecv(round, 1, MPI_CHAR, &message, MPI_STATUS_IGNORE));
    else if (flag) OK(MPI_Recv(round, 1, MPI_CHAR, source, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    return flag;
}

/* The nonblocking consensus of Hoefler, Siebert and Lumsdaine. */
static void exchange(char round, int source, int is_matched) {
    int received = 0, is_in_barrier = 0, is_over = 0;
    MPI_Request send, barrier;
    OK(MPI_Issend(&round, 1, MPI_CHAR, !rank_in(MPI_COMM_WORLD), 7, MPI_COMM_WORLD, &send));
    while (!is_over) {
        char got;
        if (probes(source, is_matched, &got)) CHECK_EQ(got, round), received++;
        if (is_in_barrier) {
            OK(MPI_Test(&barrier, &is_over, MPI_STATUS_IGNORE));
        } else {
            OK(MPI_Test(&send, &is_in_barrier, MPI_STATUS_IGNORE));
            if (is_in_barrier) OK(MPI_Ibarrier(MPI_COMM_WORLD, &barrier));
        }
    }
    CHECK_EQ(received, 1);
}

/* The delay hides neither what a probe has reported, nor a rank's message to itself. */
static void known_messages_are_found_at_once(int is_matched) {
    int rank = rank_in(MPI_COMM_WORLD);
    char sent = 1, got;
    MPI_Request barrier;
    OK(MPI_Send(&sent, 1, MPI_CHAR, !rank, 7, MPI_COMM_WORLD));
    OK(MPI_Probe(!rank, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    OK(MPI_Ibarrier(MPI_COMM_SELF, &barrier));
    OK(MPI_Wait(&barrier, MPI_STATUS_IGNORE));
    CHECK(probes(!rank, is_matched, &got));
    OK(MPI_Send(&sent, 1, MPI_CHAR, rank, 7, MPI_COMM_WORLD));
    CHECK(probes(rank, is_matched, &got));
    OK(MPI_Barrier(MPI_COMM_WORLD));
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    OK(MPI_Barrier(MPI_COMM_WORLD));
    for (int turn = 0; turn < 20; turn++) known_messages_are_found_at_once(turn % 2);
    for (int round = 0; round < 400; round++)
        exchange(round % 100, round & 2 ? MPI_ANY_SOURCE : !rank_in(MPI_COMM_WORLD), round & 4);
    OK(MPI_Finalize());
}
