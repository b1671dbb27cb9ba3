/* After all ranks have exchanged messages, each prints the IPv4 addresses at which it listens or is connected. */
#include "network/sockets.h"
#include <arpa/inet.h>
#include <fcntl.h>

int main(void) {
    /* Hydra leaves a socket of its own open. */
    int is_inherited[MOST_DESCRIPTORS];
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) is_inherited[fd] = fcntl(fd, F_GETFD) >= 0;
    OK(MPI_Init(NULL, NULL));
    OK(MPI_Barrier(MPI_COMM_WORLD));
    struct sockaddr_in address;
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) {
        /* PMIx reaches its server over loopback. */
        int is_remote = is_ip_socket(fd, 0, &address) && address.sin_addr.s_addr != htonl(INADDR_LOOPBACK);
        if (!is_inherited[fd] && (is_remote || is_ip_socket(fd, 1, &address)) && address.sin_family == AF_INET)
            puts(inet_ntoa(address.sin_addr));
    }
    OK(MPI_Barrier(MPI_COMM_WORLD));
    OK(MPI_Finalize());
}
