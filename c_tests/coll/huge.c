// Counts and displacements past 4 GiB. Only rank 1's receive buffer takes real memory.
// ranks: 2
// transports: sm
// long: fills 4 GiB
// limit: 180
#include "check.h"

static const MPI_Count WORDS = (1ll << 29) + 3;

int main(int argc, char **argv) {
    OK(MPI_Init(&argc, &argv));
    int rank = rank_in(MPI_COMM_WORLD);
    uint64_t *mine = calloc(WORDS, sizeof *mine), *out = calloc(WORDS, sizeof *out);
    CHECK(mine && out);
    const MPI_Count marks[] = {0, 1ll << 28, WORDS - 2, WORDS - 1};
    for (int i = 0; i < LENGTH(marks); i++) mine[marks[i]] = 10 * rank + i + 1;

    OK(MPI_Reduce_c(mine, out, WORDS, MPI_UINT64_T, MPI_SUM, 1, MPI_COMM_WORLD));
    for (int i = 0; i < LENGTH(marks) && rank == 1; i++) CHECK_EQ(out[marks[i]], 12 + 2 * i);

    OK(MPI_Bcast_c(rank == 0 ? mine : out, 8 * WORDS, MPI_BYTE, 0, MPI_COMM_WORLD));
    for (int i = 0; i < LENGTH(marks) && rank == 1; i++) CHECK_EQ(out[marks[i]], i + 1);

    /* The displacements fit an int; the offsets that they stand for do not. */
    int ones[] = {1, 1}, displs[] = {WORDS - 2, WORDS - 1};
    OK(MPI_Alltoallv(mine, ones, displs, MPI_UINT64_T, out, ones, displs, MPI_UINT64_T, MPI_COMM_WORLD));
    for (int peer = 0; peer < 2; peer++) CHECK_EQ(out[displs[peer]], 10 * peer + rank + 3);
    free(mine);
    free(out);
    return MPI_Finalize();
}
