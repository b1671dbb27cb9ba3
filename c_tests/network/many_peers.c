// A root gathers from more peers than its soft limit on descriptors allows, and can still open files of its own.
// ranks: 33
// transports: tcp
#include "../faults/usage.h"
#include <fcntl.h>

enum { RANKS = 33, SOFT_LIMIT = 24, OWN_FILES = 4 };

int main(void) {
    limit(RLIMIT_NOFILE, SOFT_LIMIT);
    OK(MPI_Init(NULL, NULL));
    int rank = rank_in(MPI_COMM_WORLD), all[RANKS], counts[RANKS], offsets[RANKS];
    for (int i = 0; i < RANKS; i++) counts[i] = 1, offsets[i] = i;
    OK(MPI_Gatherv(&rank, 1, MPI_INT, all, counts, offsets, MPI_INT, 0, MPI_COMM_WORLD));
    for (int i = 0; rank == 0 && i < RANKS; i++) CHECK_EQ(all[i], i);
    for (int i = 0; i < OWN_FILES; i++) CHECK(open("/dev/null", O_RDONLY) >= 0);
    OK(MPI_Finalize());
}
