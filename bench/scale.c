/* What a rank costs: after a barrier and an exchange round a ring, rank 0 prints the most that any rank holds, as
 * `PRIVATE_KIB SHARED_KIB CONNECTIONS`. With any argument it only starts and ends. */
#include <mpi.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>

/* A figure from /proc/self/status, in KiB. */
static long status_figure(const char *format) {
    long figure = -1;
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status) && sscanf(line, format, &figure) != 1) {}
    fclose(status);
    return figure;
}

static long tcp_connections(int most_descriptors) {
    long connections = 0;
    for (int descriptor = 0; descriptor < most_descriptors; descriptor++) {
        struct sockaddr_storage peer;
        if (getpeername(descriptor, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0)
            connections += peer.ss_family == AF_INET || peer.ss_family == AF_INET6;
    }
    return connections;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    if (argc == 1) {
        int rank, size, token = 0;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &size);
        MPI_Sendrecv_replace(&token, 1, MPI_INT, (rank + 1) % size, 0, (rank + size - 1) % size, 0, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
        long mine[] = {status_figure("RssAnon: %ld"), status_figure("RssShmem: %ld"), tcp_connections(2 * size + 1024)};
        long most[3];
        MPI_Reduce(mine, most, 3, MPI_LONG, MPI_MAX, 0, MPI_COMM_WORLD);
        if (rank == 0) printf("%ld %ld %ld\n", most[0], most[1], most[2]);
    }
    MPI_Finalize();
}
