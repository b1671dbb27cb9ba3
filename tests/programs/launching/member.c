// Proves that it is in one job with the others, on Starling, and prints its place as
// `RANK/SIZE app APPNUM among RANKS_OF_THIS_HOST`. Given a command, rank 0 runs that before it finalizes.
#include "check.h"

int main(int argc, char **argv) {
    OK(MPI_Init(NULL, NULL));
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD), sum, length, *appnum, has_appnum;
    OK(MPI_Get_library_version(version, &length));
    CHECK(strstr(version, "Starling"));
    OK(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    CHECK_EQ(sum, size * (size - 1) / 2);
    OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &has_appnum));
    MPI_Comm host;
    OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host));
    printf("%d/%d app %d among %d\n", rank, size, has_appnum ? *appnum : 0, size_of(host));
    OK(MPI_Comm_free(&host));
    if (argc > 1 && rank == 0) CHECK_EQ(system(argv[1]), 0);
    OK(MPI_Finalize());
    return 0;
}
