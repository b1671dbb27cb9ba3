// Long reductions and broadcasts in quick succession: a rank that goes on must not overwrite what others still read.
// ranks: 2 5
// transports: sm
#include "check.h"

enum { LONGEST = 300007, AT_ONCE = 6 };
static int terms[AT_ONCE][LONGEST], sums[AT_ONCE][LONGEST];

static void fill(int *into, int count, int round, MPI_Comm comm) {
    int rank = rank_in(comm);
    for (int i = 0; i < count; i++) into[i] = i + round + rank;
}

static void check_sums(const int *found, int count, int round, MPI_Comm comm) {
    int size = size_of(comm);
    for (int i = 0; i < count; i++) CHECK_EQ(found[i], size * (i + round) + size * (size - 1) / 2);
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    const int counts[] = {5000, LONGEST, 70001, 9000, 4100};
    MPI_Comm half;
    OK(MPI_Comm_split(MPI_COMM_WORLD, rank_in(MPI_COMM_WORLD) % 2, 0, &half));
    for (int round = 0; round < 90; round++) {
        MPI_Comm comm = round % 3 == 2 ? half : MPI_COMM_WORLD;
        int count = counts[round % LENGTH(counts)], root = round % size_of(comm);
        fill(sums[0], count, round, comm);
        OK(MPI_Allreduce(MPI_IN_PLACE, sums[0], count, MPI_INT, MPI_SUM, comm));
        if (round % 4 == 0) OK(MPI_Bcast(sums[0], count, MPI_INT, root, comm));
        check_sums(sums[0], count, round, comm);
    }
    for (int round = 0; round < 4; round++) {
        MPI_Request requests[AT_ONCE];
        MPI_Status statuses[AT_ONCE];
        for (int i = 0; i < AT_ONCE; i++) {
            fill(terms[i], counts[round], i, MPI_COMM_WORLD);
            OK(MPI_Iallreduce(terms[i], sums[i], counts[round], MPI_INT, MPI_SUM, MPI_COMM_WORLD, &requests[i]));
        }
        OK(MPI_Waitall(AT_ONCE, requests, statuses));
        for (int i = 0; i < AT_ONCE; i++) check_sums(sums[i], counts[round], i, MPI_COMM_WORLD);
    }
    OK(MPI_Comm_free(&half));
    OK(MPI_Finalize());
}
