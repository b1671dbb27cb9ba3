/* faults deadlock|loss: two ranks that have talked wait for each other, or the second loses its connections. */
#include "../../../c_tests/check.h"
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

static char buffer[1 << 20];

static void shut_down_connections(void) {
    for (int descriptor = 0; descriptor < 1024; descriptor++) {
        struct sockaddr_storage peer;
        if (getpeername(descriptor, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) != 0) continue;
        if (peer.ss_family == AF_INET || peer.ss_family == AF_INET6) OK(shutdown(descriptor, SHUT_RDWR));
    }
}

int main(int argc, char **argv) {
    MPI_Request request;
    CHECK_EQ(argc, 2);
    OK(MPI_Init(NULL, NULL));
    int rank = rank_in(MPI_COMM_WORLD);
    OK(MPI_Barrier(MPI_COMM_WORLD));
    if (!strcmp(argv[1], "deadlock")) {
        OK(MPI_Recv(buffer, 1, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    } else if (rank == 0) {
        OK(MPI_Probe(1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        OK(MPI_Irecv(buffer, sizeof buffer, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request));
        fclose(fopen("reading", "w"));
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    } else {
        OK(MPI_Isend(buffer, sizeof buffer, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request));
        while (access("reading", F_OK) != 0) usleep(1000);
        shut_down_connections();
        pause();
    }
    FAIL("the call has returned");
}
