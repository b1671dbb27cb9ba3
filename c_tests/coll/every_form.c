// Every collective in every form, with the algorithms that the module table picks.
// ranks: 1 2 5
#include "reference.h"

int main(int argc, char **argv) {
    begin_checks(&argc, &argv);
    int size = size_of(MPI_COMM_WORLD), most = size < 10 ? 10000 : 700;
    check_seeds(MPI_COMM_WORLD, 0, 0, 24, most);
    if (size > 1) check_seeds_between(MPI_COMM_WORLD, size / 2, 0, 24, most / 10);
    return end_checks();
}
