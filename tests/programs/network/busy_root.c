/* All ranks send to rank 0, which first computes for the given number of seconds. It gets one connection from each. */
#include "network/sockets.h"
#include <unistd.h>

static int connections(void) {
    struct sockaddr_in address;
    int count = 0;
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) count += is_ip_socket(fd, 0, &address);
    return count;
}

int main(int argc, char **argv) {
    OK(MPI_Init(&argc, &argv));
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    if (rank == 0) {
        sleep(atoi(argv[1]));
        CHECK(connections() < size);
        for (int peer = 1, value; peer < size; peer++) {
            OK(MPI_Recv(&value, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
            CHECK_EQ(value, peer);
        }
        CHECK_EQ(connections(), size - 1);
    } else {
        OK(MPI_Ssend(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD));
    }
    OK(MPI_Finalize());
}
