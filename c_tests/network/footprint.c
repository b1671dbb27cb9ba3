// A job on one machine opens IP ports only if told to use TCP, and then on loopback. A pair that connects both ways at
// once ends with one connection. Every descriptor closes on exec.
// ranks: 2 5
// transports: sm tcp
// settings: STARLING_TCP_PORTS=21700-21799
#include "sockets.h"
#include <fcntl.h>

int main(void) {
    int was_open[MOST_DESCRIPTORS], out[5] = {0}, in[5], listeners = 0, connections = 0;
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) was_open[fd] = fcntl(fd, F_GETFD) >= 0;
    OK(MPI_Init(NULL, NULL));
    int size = size_of(MPI_COMM_WORLD), uses_tcp = strcmp(getenv("STARLING_BTL"), "tcp") == 0;
    MPI_Request requests[10];
    for (int peer = 0; peer < size; peer++) {
        OK(MPI_Isend(&out[peer], 1, MPI_INT, peer, 0, MPI_COMM_WORLD, &requests[2 * peer]));
        OK(MPI_Irecv(&in[peer], 1, MPI_INT, peer, 0, MPI_COMM_WORLD, &requests[2 * peer + 1]));
    }
    for (int i = 0; i < 2 * size; i++) OK(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));

    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) {
        struct sockaddr_in address;
        if (!was_open[fd]) CHECK(fcntl(fd, F_GETFD) & FD_CLOEXEC);
        connections += is_ip_socket(fd, 0, &address);
        if (!is_ip_socket(fd, 1, &address)) continue;
        listeners++;
        CHECK(address.sin_family == AF_INET && address.sin_addr.s_addr == htonl(INADDR_LOOPBACK));
        if (getenv("STARLING_TCP_PORTS")) CHECK_EQ(ntohs(address.sin_port) / 100, 217);
    }
    CHECK_EQ(listeners, uses_tcp);
    CHECK_EQ(connections, uses_tcp * (size - 1));
    OK(MPI_Finalize());
}
