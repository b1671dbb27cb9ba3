/* All ranks send to rank 0, which first computes for the given number of seconds. It gets one connection from each. */
#include "network/sockets.h"
#include <netinet/tcp.h>
#include <unistd.h>

static int is_own_port(unsigned port) {
    struct sockaddr_in address;
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
        if (is_ip_socket(fd, 1, &address) && ntohs(address.sin_port) == port) return 1;
    return 0;
}

/* The IPv4 connections to this rank, whether it has accepted them or not. */
static int connections(void) {
    char line[256];
    unsigned port, state, count = 0;
    FILE *table = fopen("/proc/net/tcp", "r");
    CHECK(table);
    while (fgets(line, sizeof line, table))
        if (sscanf(line, "%*u: %*x:%x %*x:%*x %x", &port, &state) == 2)
            count += state == TCP_ESTABLISHED && is_own_port(port);
    fclose(table);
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
        CHECK(connections() > 0);
    } else {
        OK(MPI_Ssend(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD));
    }
    OK(MPI_Finalize());
}
