/* Spawns two children for each pair of arguments, with that hint. Every child reports its host to every parent, and
 * rank 0 prints the hosts, or the error. */
#include "check.h"

enum { CHILDREN = 2, NAME = MPI_MAX_PROCESSOR_NAME };

int main(int argc, char **argv) {
    OK(MPI_Init(&argc, &argv));
    return_errors();
    MPI_Comm others;
    char hosts[CHILDREN][NAME], error[MPI_MAX_ERROR_STRING];
    int length, rank = rank_in(MPI_COMM_WORLD);
    OK(MPI_Comm_get_parent(&others));
    if (others != MPI_COMM_NULL) {
        int parents;
        OK(MPI_Get_processor_name(hosts[0], &length));
        OK(MPI_Comm_remote_size(others, &parents));
        for (int parent = 0; parent < parents; parent++) OK(MPI_Send(hosts[0], NAME, MPI_CHAR, parent, 0, others));
        OK(MPI_Comm_disconnect(&others));
    }
    for (int i = 1; i + 1 < argc; i += 2) {
        MPI_Info info;
        OK(MPI_Info_create(&info));
        OK(MPI_Info_set(info, argv[i], argv[i + 1]));
        int code =
            MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, CHILDREN, info, 0, MPI_COMM_WORLD, &others, MPI_ERRCODES_IGNORE);
        OK(MPI_Info_free(&info));
        if (code != MPI_SUCCESS) {
            OK(MPI_Error_string(code, error, &length));
            if (rank == 0) puts(error);
            continue;
        }
        for (int child = 0; child < CHILDREN; child++)
            OK(MPI_Recv(hosts[child], NAME, MPI_CHAR, child, 0, others, MPI_STATUS_IGNORE));
        if (rank == 0) printf("%s %s\n", hosts[0], hosts[1]);
        OK(MPI_Comm_disconnect(&others));
    }
    OK(MPI_Finalize());
}
