// Leaves by _exit after MPI_Finalize, rank 0 last. With an argument, a session comes between the two.
#include "check.h"
#include <unistd.h>

// Each rank talks to ranks that the barrier of MPI_Finalize may not have reached.
static void run_session(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session));
    OK(MPI_Group_from_session_pset(session, "mpi://WORLD", &group));
    OK(MPI_Comm_create_from_group(group, "later", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm));
    int size = size_of(comm), sent[size], received[size];
    for (int i = 0; i < size; i++) sent[i] = rank_in(comm);
    OK(MPI_Alltoall(sent, 1, MPI_INT, received, 1, MPI_INT, comm));
    for (int i = 0; i < size; i++) CHECK_EQ(received[i], i);
    OK(MPI_Comm_free(&comm));
    OK(MPI_Group_free(&group));
    OK(MPI_Session_finalize(&session));
}

int main(int argc, char **argv) {
    OK(MPI_Init(&argc, &argv));
    int rank = rank_in(MPI_COMM_WORLD);
    OK(MPI_Finalize());
    if (argc > 1) run_session();
    if (rank == 0) usleep(300000), puts("report"), fflush(stdout);
    _exit(0);
}
