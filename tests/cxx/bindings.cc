// A program that uses the removed C++ bindings. With an argument it gives them a callback too.
#include <iostream>
#include <mpi.h>

static void keep(const void *, void *, int, const MPI::Datatype &) {}

int main(int argc, char **argv) {
    MPI::Init(argc, argv);
    int rank = MPI::COMM_WORLD.Get_rank(), sum;
    MPI::COMM_WORLD.Allreduce(&rank, &sum, 1, MPI::INT, MPI::SUM);
    if (argc > 1) MPI::Op().Init(keep, true);
    if (rank == 0 && sum == 3) std::cout << "all is well\n";
    MPI::Finalize();
}
