// Says whether each rank can read the next one's memory. With an argument, rank 0 also leaves its process id and an
// address in that file, and waits for it to be removed. With two, it is no rank, and tries to read what they name.
#define _GNU_SOURCE
#include "check.h"
#include <sys/uio.h>
#include <unistd.h>

static void try_to_read(const char *who, long pid, long address) {
    long word;
    struct iovec here = {&word, sizeof word}, there = {(void *)address, sizeof word};
    printf("%s %s\n", who, process_vm_readv(pid, &here, 1, &there, 1, 0) > 0 ? "reads" : "is denied");
}

int main(int argc, char **argv) {
    if (argc == 3) return try_to_read("outsider", atol(argv[1]), atol(argv[2])), 0;
    OK(MPI_Init(NULL, NULL));
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    long own[2] = {getpid(), (long)own}, next[2];
    OK(MPI_Sendrecv(own, 2, MPI_LONG, (rank + size - 1) % size, 0, next, 2, MPI_LONG, (rank + 1) % size, 0,
                    MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    try_to_read("peer", next[0], next[1]);
    if (argc == 2 && rank == 0) {
        FILE *file = fopen(argv[1], "w");
        fprintf(file, "%ld %ld\n", own[0], own[1]);
        fclose(file);
        while (access(argv[1], F_OK) == 0) usleep(50000);
    }
    OK(MPI_Barrier(MPI_COMM_WORLD));
    OK(MPI_Finalize());
}
