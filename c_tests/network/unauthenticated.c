// Each rank's own port gets garbage, a greeting with the wrong MAC, an absurd length and silence. The job carries on.
// ranks: 3
// transports: tcp
#include "../faults/traffic.h"
#include "sockets.h"
#include <errno.h>

static int send_junk(struct sockaddr_in *port, int byte, size_t length) {
    char junk[4096];
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    CHECK_EQ(connect(connection, (struct sockaddr *)port, sizeof *port), 0);
    CHECK_EQ(send(connection, memset(junk, byte, length), length, MSG_NOSIGNAL), length);
    return connection;
}

static void await_dropping(int connection) {
    ssize_t received;
    int found;
    while ((received = recv(connection, &found, 1, MSG_DONTWAIT)) < 0 && errno == EAGAIN)
        OK(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE));
    CHECK(received <= 0);
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    struct sockaddr_in port;
    for (int fd = 0; !is_ip_socket(fd, 1, &port); fd++) CHECK(fd < MOST_DESCRIPTORS);
    int dropped[] = {send_junk(&port, 0, 0), send_junk(&port, 'x', 7), send_junk(&port, 0, 52),
                     send_junk(&port, 0xff, 4096)};
    /* The first two are pushed out by these, long before their time is up. */
    for (int i = 0; i < 40; i++) send_junk(&port, 0, 0);
    make_traffic(0);
    for (int i = 0; i < LENGTH(dropped); i++) await_dropping(dropped[i]);
    make_traffic(1);
    OK(MPI_Finalize());
}
