// Sends itself as many messages as its argument says, each with another tag. Prints its own peak memory and that of
// mpiexec, in KiB.
#include "check.h"
#include <unistd.h>

static void print_peak(int pid) {
    char path[64], line[256];
    sprintf(path, "/proc/%d/status", pid);
    FILE *status = fopen(path, "r");
    for (long peak; fgets(line, sizeof line, status);)
        if (sscanf(line, "VmHWM: %ld", &peak) == 1) printf("%ld\n", peak);
    fclose(status);
}

int main(int argc, char **argv) {
    OK(MPI_Init(&argc, &argv));
    for (int tag = 0; tag < atoi(argv[1]); tag++)
        OK(MPI_Sendrecv(NULL, 0, MPI_INT, 0, tag, NULL, 0, MPI_INT, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    OK(MPI_Finalize());
    print_peak(getpid());
    print_peak(getppid());
}
