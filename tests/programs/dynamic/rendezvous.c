/* Jobs that were started apart. Usage: rendezvous serve|call NAME part|abort|free, or: rendezvous knock PORT */
#include "check.h"
#include <unistd.h>

int main(int argc, char **argv) {
    OK(MPI_Init(&argc, &argv));
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm other;
    int serves = strcmp(argv[1], "serve") == 0, is_root = rank_in(MPI_COMM_WORLD) == 0;
    if (strcmp(argv[1], "knock") == 0) {
        return_errors();
        FAILS(MPI_Comm_connect(argv[2], MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other), MPI_ERR_PORT);
        return MPI_Finalize();
    }
    if (serves && is_root) {
        OK(MPI_Open_port(MPI_INFO_NULL, port));
        OK(MPI_Publish_name(argv[2], MPI_INFO_NULL, port));
        printf("%s\n", port);
    } else if (is_root) {
        return_errors();
        while (MPI_Lookup_name(argv[2], MPI_INFO_NULL, port) != MPI_SUCCESS) usleep(10000);
    }
    OK((serves ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other));
    int one = 1, count, remote_size;
    OK(MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, other));
    OK(MPI_Comm_remote_size(other, &remote_size));
    CHECK_EQ(count, remote_size);

    if (strcmp(argv[3], "free") == 0) OK(MPI_Comm_free(&other));
    if (strcmp(argv[3], "part") == 0) OK(MPI_Comm_disconnect(&other));
    if (strcmp(argv[3], "free") != 0 && !serves) MPI_Abort(MPI_COMM_WORLD, 9);
    /* Longer than a lost peer goes unreported. */
    for (double start = MPI_Wtime(); serves && MPI_Wtime() < start + 2.5; usleep(1000))
        OK(MPI_Iprobe(0, 0, MPI_COMM_SELF, &one, MPI_STATUS_IGNORE));
    OK(MPI_Finalize());
}
