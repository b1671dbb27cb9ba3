// A rank that has used up its descriptors cannot accept a connection, and says what it lacks.
// ranks: 2
// transports: tcp
// fails: accepting a connection: Too many open files
#include "usage.h"
#include <sys/stat.h>

int main(void) {
    OK(MPI_Init(NULL, NULL));
    if (rank_in(MPI_COMM_WORLD) == 0) {
        while (access("limited", F_OK) != 0) usleep(1000);
        OK(MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD));
    } else {
        CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}), 0);
        CHECK_EQ(mkdir("limited", 0700), 0);
        /* A blocking call would need a descriptor to sleep on. */
        for (int found = 0; !found;) OK(MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE));
    }
    OK(MPI_Finalize());
}
