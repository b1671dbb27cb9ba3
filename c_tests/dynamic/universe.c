// A spawned job's universe holds all the processes that run: its own, its parents' and those spawned before.
// ranks: 1 3
// transports: sm ofi
#include "check.h"

int main(int argc, char **argv) {
    OK(MPI_Init(&argc, &argv));
    MPI_Comm parent, children[2];
    OK(MPI_Comm_get_parent(&parent));
    int running = size_of(MPI_COMM_WORLD), *universe, is_set;
    if (parent != MPI_COMM_NULL) {
        OK(MPI_Bcast(&running, 1, MPI_INT, 0, parent));
        OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &universe, &is_set));
        CHECK(is_set && *universe >= running);
        OK(MPI_Comm_disconnect(&parent));
        return MPI_Finalize();
    }
    for (int i = 0; i < 2; i++) {
        OK(MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children[i], MPI_ERRCODES_IGNORE));
        running += 2;
        OK(MPI_Bcast(&running, 1, MPI_INT, rank_in(MPI_COMM_WORLD) == 0 ? MPI_ROOT : MPI_PROC_NULL, children[i]));
    }
    for (int i = 0; i < 2; i++) OK(MPI_Comm_disconnect(&children[i]));
    OK(MPI_Finalize());
}
