/* A round of checked traffic in every protocol, for tests that disturb the library in some way. */
#include "check.h"

static inline void make_traffic(int round) {
    enum { MOST = 600000 };
    static int out[MOST], in[MOST];
    const int counts[] = {1, 300, 12000, 100000, MOST};
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    int left = (rank + size - 1) % size, right = (rank + 1) % size;
    for (int c = 0; c < LENGTH(counts); c++) {
        int count = counts[c];
        for (int i = 0; i < count; i++) out[i] = i + rank + round;
        OK(MPI_Sendrecv(out, count, MPI_INT, right, 0, in, count, MPI_INT, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        for (int i = 0; i < count; i++) CHECK_EQ(in[i], i + left + round);
        if (rank == 0) OK(MPI_Send(out, count, MPI_INT, right, 1, MPI_COMM_WORLD));
        if (rank == 1) OK(MPI_Recv(in, count, MPI_INT, left, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        OK(MPI_Bcast(in, count, MPI_INT, 1, MPI_COMM_WORLD));
        for (int i = 0; i < count; i++) CHECK_EQ(in[i], i + round);
        OK(MPI_Allreduce(out, in, count, MPI_INT, MPI_MAX, MPI_COMM_WORLD));
        for (int i = 0; i < count; i++) CHECK_EQ(in[i], i + size - 1 + round);
    }
}
