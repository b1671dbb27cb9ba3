// What differs on aarch64: a long double of 113 bits, an unsigned char, the kernel for copies, and the size of a page,
// which is the argument.
#include "check.h"
#include <unistd.h>

static void copy(int rank, int length, int skew) {
    static unsigned char room[300000];
    memset(room, 0, skew + length + 1);
    for (int at = 0; rank == 0 && at < length; at++) room[skew + at] = at % 251 + 1;
    if (rank == 0) OK(MPI_Send(room + skew, length, MPI_BYTE, 1, 0, MPI_COMM_WORLD));
    if (rank == 1) OK(MPI_Recv(room + skew, length, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    for (int at = -skew; at <= length; at++) CHECK_EQ(room[skew + at], at < 0 || at == length ? 0 : at % 251 + 1);
}

int main(int argc, char **argv) {
    OK(MPI_Init(&argc, &argv));
    int rank = rank_in(MPI_COMM_WORLD);
    CHECK_EQ(sysconf(_SC_PAGESIZE), atoi(argv[1]));

    long double term = rank == 0 ? 1 : 0x1p-110L, sum;
    OK(MPI_Allreduce(&term, &sum, 1, MPI_LONG_DOUBLE, MPI_SUM, MPI_COMM_WORLD));
    CHECK(sum - 1 == 0x1p-110L);

    char letter = rank == 0 ? 1 : 200, greatest;
    OK(MPI_Allreduce(&letter, &greatest, 1, MPI_CHAR, MPI_MAX, MPI_COMM_WORLD));
    CHECK_EQ(greatest, 200);

    int lengths[] = {97, 127, 128, 129, 191, 192, 4097, 32768, 70001, 262144}, skews[] = {0, 1, 33, 63};
    for (size_t length = 0; length < LENGTH(lengths); length++)
        for (size_t skew = 0; skew < LENGTH(skews); skew++) copy(rank, lengths[length], skews[skew]);
    OK(MPI_Finalize());
}
