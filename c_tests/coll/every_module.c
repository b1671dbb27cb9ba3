// Every collective with every algorithm, on 1 to 9, 16 and 17 ranks, in launch order and shuffled over the hosts.
// ranks: 17
// settings: STARLING_COLL=direct
// settings: STARLING_COLL=direct-bulk
// settings: STARLING_COLL=star
// settings: STARLING_COLL=tree
// settings: STARLING_COLL=tree-bulk
// settings: STARLING_COLL=hosts
// long: 21 jobs of 17 ranks
// limit: 180
#include "reference.h"

int main(int argc, char **argv) {
    /* Each row cuts the world into communicators of these sizes, which work at the same time. */
    const int rows[][5] = {{17}, {16, 1}, {9, 8}, {7, 6, 4}, {5, 3, 2, 7}};
    begin_checks(&argc, &argv);
    int rank = rank_in(MPI_COMM_WORLD), seed = 0;
    for (int row = 0; row < LENGTH(rows); row++) {
        for (int stride = 1; stride <= 5; stride += 4, seed += 8) {
            MPI_Comm part;
            int position = rank * stride % 17, color = 0;
            for (int end = rows[row][0]; end <= position; end += rows[row][color]) color++;
            OK(MPI_Comm_split(MPI_COMM_WORLD, color, position, &part));
            check_seeds(part, 0, seed, 8, stride == 1 ? 2500 : 700);
            if (row == 2) check_seeds_between(part, stride, seed, 4, 700);
            OK(MPI_Comm_free(&part));
        }
    }
    return end_checks();
}
