/* With sessions alone, rank 0 sends more than the receiver's kernel takes, and leaves by `exit` or `_exit`, as the
 * argument says. Rank 1 receives only after every timer of the library and of the kernel has run out. */
#include "check.h"
#include <unistd.h>

enum { MESSAGES = 100, INTS = 1024, LATE_SECONDS = 9 };

int main(int argc, char **argv) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session));
    OK(MPI_Group_from_session_pset(session, "mpi://WORLD", &group));
    OK(MPI_Comm_create_from_group(group, "late", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm));
    OK(MPI_Barrier(comm));
    int rank = rank_in(comm), values[INTS] = {0};
    if (rank == 1) sleep(LATE_SECONDS);
    for (int i = 0; i < MESSAGES; i++) {
        if (rank == 0) values[INTS - 1] = i;
        if (rank == 0) OK(MPI_Send(values, INTS, MPI_INT, 1, 0, comm));
        if (rank == 1) OK(MPI_Recv(values, INTS, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE));
        CHECK_EQ(values[INTS - 1], i);
    }
    OK(MPI_Comm_free(&comm));
    OK(MPI_Group_free(&group));
    OK(MPI_Session_finalize(&session));
    if (argc > 1 && strcmp(argv[1], "_exit") == 0) _exit(0);
}
