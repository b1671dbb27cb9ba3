// A spawn that fails does so at every rank, as a call, and the next one works.
// ranks: 1 2
// transports: sm ofi
#include "check.h"

static void fails(const char *program, int processes, MPI_Info info, int class) {
    MPI_Comm children = MPI_COMM_WORLD;
    int codes[2] = {MPI_SUCCESS, MPI_SUCCESS};
    FAILS(MPI_Comm_spawn(program, MPI_ARGV_NULL, processes, info, 0, MPI_COMM_WORLD, &children, codes), class);
    if (class != MPI_ERR_SPAWN) return;
    CHECK(children == MPI_COMM_NULL);
    for (int i = 0; i < processes; i++) CHECK_EQ(error_class(codes[i]), MPI_ERR_SPAWN);
}

int main(int argc, char **argv) {
    MPI_Comm other, world = MPI_COMM_WORLD;
    OK(MPI_Init(&argc, &argv));
    OK(MPI_Comm_get_parent(&other));
    if (other == MPI_COMM_NULL) {
        return_errors();
        fails("no-such-program", 2, MPI_INFO_NULL, MPI_ERR_SPAWN);
        fails("true", 2, MPI_INFO_NULL, MPI_ERR_SPAWN);
        fails("false", 1, MPI_INFO_NULL, MPI_ERR_SPAWN);
        fails(argv[0], -1, MPI_INFO_NULL, MPI_ERR_ARG);
        fails(NULL, 1, MPI_INFO_NULL, MPI_ERR_ARG);
        MPI_Info info;
        OK(MPI_Info_create(&info));
        OK(MPI_Info_set(info, "wdir", "/no/such/folder"));
        fails(argv[0], 1, info, MPI_ERR_SPAWN);
        OK(MPI_Info_free(&info));
        FAILS(MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 9, world, &other, MPI_ERRCODES_IGNORE), MPI_ERR_ROOT);
        FAILS(MPI_Comm_spawn_multiple(2, (char *[]){argv[0], "true"}, MPI_ARGVS_NULL, (int[]){1, 1},
                                      (MPI_Info[]){MPI_INFO_NULL, MPI_INFO_NULL}, 0, world, &other, MPI_ERRCODES_IGNORE),
              MPI_ERR_SPAWN);
        FAILS(MPI_Comm_disconnect(&world), MPI_ERR_COMM);
        OK(MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, world, &other, MPI_ERRCODES_IGNORE));
    }
    OK(MPI_Barrier(other));
    OK(MPI_Finalize());
}
