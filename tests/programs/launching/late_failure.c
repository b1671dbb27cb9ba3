// One process fails when nobody depends on it, and rank 0 then takes a while to write its report.
// Usage: late_failure FATE exit|kill|abort, where FATE is
//   finalized     the last rank fails after MPI_Finalize
//   child         a spawned process fails after it has disconnected
//   parent        the same for the process that spawned it, which leaves the report to its child
//   connected     a spawned process fails without disconnecting, so there must be no report
#include "check.h"
#include <signal.h>
#include <unistd.h>

static void fail(const char *how) {
    if (!strcmp(how, "kill")) raise(SIGKILL);
    if (!strcmp(how, "abort")) MPI_Abort(MPI_COMM_WORLD, 2);
    exit(2);
}

int main(int argc, char **argv) {
    CHECK_EQ(argc, 3);
    OK(MPI_Init(NULL, NULL));
    int rank = rank_in(MPI_COMM_WORLD), is_last = rank == size_of(MPI_COMM_WORLD) - 1;
    if (!strcmp(argv[1], "finalized")) {
        OK(MPI_Finalize());
        if (is_last) fail(argv[2]);
        usleep(700000);
    } else {
        MPI_Comm other;
        OK(MPI_Comm_get_parent(&other));
        int is_child = other != MPI_COMM_NULL, is_connected = !strcmp(argv[1], "connected");
        if (!is_child)
            OK(MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE));
        if (!is_connected) OK(MPI_Comm_disconnect(&other));
        if (is_child != !strcmp(argv[1], "parent")) fail(argv[2]);
        if (is_connected) pause();
        usleep(700000);
        OK(MPI_Finalize());
    }
    if (rank == 0) puts("report");
}
