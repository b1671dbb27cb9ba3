// Boost.MPI's serialized messages, collectives and reductions.
#include "check.h"
#include <boost/mpi.hpp>
#include <boost/serialization/string.hpp>
#include <boost/serialization/vector.hpp>

namespace mpi = boost::mpi;

struct Product {
    int operator()(int a, int b) const { return a * b; }
};

int main() {
    mpi::environment environment;
    mpi::communicator world;
    const int rank = world.rank(), size = world.size(), previous = (rank + size - 1) % size;

    std::vector<std::string> sent(1000 * (rank + 1), std::to_string(rank)), received;
    mpi::request requests[] = {world.irecv(previous, 0, received), world.isend((rank + 1) % size, 0, sent)};
    mpi::wait_all(requests, requests + 2);
    CHECK(received == std::vector<std::string>(1000 * (previous + 1), std::to_string(previous)));

    CHECK(mpi::all_reduce(world, std::to_string(rank), std::plus<std::string>()) == "012");
    CHECK_EQ(mpi::all_reduce(world, rank + 2, Product()), 24);
    std::vector<std::string> words;
    mpi::all_gather(world.split(0, -rank), std::string(rank, 'x'), words);
    CHECK((words == std::vector<std::string>{"xx", "x", ""}));
    puts("all right");
}
