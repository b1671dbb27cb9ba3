// Every collective in every form, with the algorithms that the module table picks.
// ranks: 1 2 5
#include "reference.h"

int main(int argc, char **argv) {
    begin_checks(&argc, &argv);
    check_seeds(MPI_COMM_WORLD, 0, 0, 24, 10000);
    if (size_of(MPI_COMM_WORLD) > 1) check_seeds_between(MPI_COMM_WORLD, size_of(MPI_COMM_WORLD) / 2, 0, 24, 1000);
    return end_checks();
}
