// Two halves of a job meet through a published port, and through a socket. Ports that lead nowhere are errors.
// ranks: 2 5
#include "check.h"
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

static void greet_and_part(MPI_Comm other, int expected) {
    int one = 1, count;
    OK(MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, other));
    CHECK_EQ(count, expected);
    OK(MPI_Comm_disconnect(&other));
}

static void through_a_port(int rank, int size) {
    char port[MPI_MAX_PORT_NAME] = "", service[64];
    int is_server = rank % 2 == 0, id = getpid();
    MPI_Comm side, other;
    MPI_Info hurry;
    OK(MPI_Info_create(&hurry));
    OK(MPI_Info_set(hurry, "timeout", "0.05"));
    OK(MPI_Comm_split(MPI_COMM_WORLD, is_server, rank, &side));
    OK(MPI_Bcast(&id, 1, MPI_INT, 0, MPI_COMM_WORLD));
    snprintf(service, sizeof service, "an ocean/model %d", id);

    FAILS(MPI_Lookup_name(service, MPI_INFO_NULL, port), MPI_ERR_NAME);
    FAILS(MPI_Comm_connect("nonsense", MPI_INFO_NULL, 0, side, &other), MPI_ERR_PORT);
    OK(MPI_Barrier(MPI_COMM_WORLD));
    if (rank == 0) {
        OK(MPI_Open_port(MPI_INFO_NULL, port));
        OK(MPI_Publish_name(service, MPI_INFO_NULL, port));
        FAILS(MPI_Publish_name(service, MPI_INFO_NULL, port), MPI_ERR_SERVICE);
    }
    if (is_server) FAILS(MPI_Comm_accept(port, hurry, 0, side, &other), MPI_ERR_PORT);
    OK(MPI_Barrier(MPI_COMM_WORLD));
    if (rank == 1) OK(MPI_Lookup_name(service, MPI_INFO_NULL, port));
    if (!is_server) FAILS(MPI_Comm_connect(port, hurry, 0, side, &other), MPI_ERR_PORT);
    OK(MPI_Barrier(MPI_COMM_WORLD));

    for (int round = 0; round < 2; round++) {
        OK((is_server ? MPI_Comm_accept : MPI_Comm_connect)(rank < 2 ? port : NULL, MPI_INFO_NULL, 0, side, &other));
        greet_and_part(other, size - size_of(side));
    }

    if (rank == 0) {
        FAILS(MPI_Unpublish_name(service, MPI_INFO_NULL, "another port"), MPI_ERR_SERVICE);
        OK(MPI_Unpublish_name(service, MPI_INFO_NULL, port));
        FAILS(MPI_Unpublish_name(service, MPI_INFO_NULL, port), MPI_ERR_SERVICE);
        OK(MPI_Close_port(port));
        FAILS(MPI_Close_port(port), MPI_ERR_PORT);
    }
    if (!is_server) FAILS(MPI_Comm_connect(port, MPI_INFO_NULL, 0, side, &other), MPI_ERR_PORT);
    OK(MPI_Barrier(MPI_COMM_WORLD));
    FAILS(MPI_Lookup_name(service, MPI_INFO_NULL, port), MPI_ERR_NAME);
    OK(MPI_Comm_free(&side));
    OK(MPI_Info_free(&hurry));
}

static void through_a_socket(int rank) {
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *address = (struct sockaddr *)&place;
    socklen_t length = sizeof place;
    int end = socket(AF_INET, SOCK_STREAM, 0);
    MPI_Comm other;
    FAILS(MPI_Comm_join(-1, &other), MPI_ERR_ARG);
    if (rank == 0) {
        CHECK(bind(end, address, length) == 0 && listen(end, 1) == 0 && getsockname(end, address, &length) == 0);
        OK(MPI_Ssend(address, length, MPI_BYTE, 1, 0, MPI_COMM_WORLD));
        end = accept(end, NULL, NULL);
    } else {
        OK(MPI_Recv(address, length, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        CHECK_EQ(connect(end, address, length), 0);
    }
    OK(MPI_Comm_join(end, &other));
    greet_and_part(other, 1);
    char byte = 0;
    CHECK(write(end, "x", 1) == 1 && read(end, &byte, 1) == 1 && byte == 'x');
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    return_errors();
    int rank = rank_in(MPI_COMM_WORLD);
    through_a_port(rank, size_of(MPI_COMM_WORLD));
    if (rank < 2) through_a_socket(rank);
    OK(MPI_Finalize());
}
