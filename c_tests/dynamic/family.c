// One rank spawns a child, which spawns another. All meet those they have never dealt with, and finalize still connected.
// ranks: 3
#include "check.h"

static MPI_Comm spawn(char *program, char *role) {
    MPI_Comm child;
    OK(MPI_Comm_spawn(program, (char *[]){role, NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &child, MPI_ERRCODES_IGNORE));
    return child;
}

static MPI_Comm merge(MPI_Comm sides, int high) {
    MPI_Comm merged;
    OK(MPI_Intercomm_merge(sides, high, &merged));
    return merged;
}

int main(int argc, char **argv) {
    OK(MPI_Init(&argc, &argv));
    MPI_Comm parent, side = MPI_COMM_WORLD, bridge = MPI_COMM_NULL, sides;
    OK(MPI_Comm_get_parent(&parent));
    int generation = argc > 1 ? atoi(argv[1]) : 0;
    if (generation == 0 && rank_in(MPI_COMM_WORLD) == 0) bridge = merge(spawn(argv[0], "1"), 0);
    if (generation == 1) bridge = merge(parent, 1), side = merge(spawn(argv[0], "2"), 0);
    if (generation == 2) side = merge(parent, 1);
    OK(MPI_Intercomm_create(side, 0, bridge, generation == 0, 0, &sides));

    MPI_Comm all = merge(sides, generation > 0);
    int mine[5], theirs[5];
    CHECK_EQ(size_of(all), 5);
    for (int i = 0; i < 5; i++) mine[i] = generation;
    OK(MPI_Alltoall(mine, 1, MPI_INT, theirs, 1, MPI_INT, all));
    CHECK(memcmp(theirs, (int[]){0, 0, 0, 1, 2}, sizeof theirs) == 0);
    OK(MPI_Finalize());
}
