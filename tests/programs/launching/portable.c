// Runs on any MPI library, and prints `RANK/SIZE app APPNUM among RANKS_OF_THIS_HOST` as member.c does. Rank 0 publishes
// a name for the last, which then does what the argument says, if there is one: abort or leave.
#include "check.h"

int main(int argc, char **argv) {
    OK(MPI_Init(NULL, NULL));
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD), sum, *appnum, has_appnum;
    char port[MPI_MAX_PORT_NAME];
    if (rank == 0) OK(MPI_Publish_name("service", MPI_INFO_NULL, "port"));
    OK(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    CHECK_EQ(sum, size * (size - 1) / 2);
    MPI_Comm comm;
    if (rank == size - 1) {
        OK(MPI_Lookup_name("service", MPI_INFO_NULL, port));
        CHECK_STR(port, "port");
        if (argc > 1 && !strcmp(argv[1], "abort")) MPI_Abort(MPI_COMM_WORLD, 7);
        if (argc > 1) exit(0);
    }
    OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &has_appnum));
    OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm));
    printf("%d/%d app %d among %d\n", rank, size, has_appnum ? *appnum : 0, size_of(comm));
    OK(MPI_Comm_free(&comm));
    if (rank == 0) OK(MPI_Unpublish_name("service", MPI_INFO_NULL, "port"));
    OK(MPI_Finalize());
}
