// Long reductions and broadcasts in quick succession: a rank that goes on must not overwrite what others still read.
// ranks: 2 3 5
// transports: sm ofi
#include "check.h"
#include <sys/resource.h>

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

/* Shared memory is a file, so this limit leaves one rank without a staging buffer. All then use messages. */
static void a_lack_of_shared_memory_is_no_error(void) {
    MPI_Comm comm;
    struct rlimit before;
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    CHECK_EQ(getrlimit(RLIMIT_FSIZE, &before), 0);
    if (rank_in(comm) == 1) CHECK_EQ(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, before.rlim_max}), 0);
    fill(terms[0], LONGEST, 0, comm);
    OK(MPI_Allreduce(terms[0], sums[0], LONGEST, MPI_INT, MPI_SUM, comm));
    check_sums(sums[0], LONGEST, 0, comm);
    OK(MPI_Reduce(terms[0], sums[1], LONGEST, MPI_INT, MPI_SUM, 0, comm));
    if (rank_in(comm) == 0) check_sums(sums[1], LONGEST, 0, comm);
    OK(MPI_Bcast(terms[0], LONGEST, MPI_INT, 1, comm));
    for (int i = 0; i < LONGEST; i++) CHECK_EQ(terms[0][i], i + 1);
    CHECK_EQ(setrlimit(RLIMIT_FSIZE, &before), 0);
    OK(MPI_Comm_free(&comm));
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    a_lack_of_shared_memory_is_no_error();
    const int counts[] = {5000, LONGEST, 70001, 9000, 4100};
    MPI_Comm half;
    OK(MPI_Comm_split(MPI_COMM_WORLD, rank_in(MPI_COMM_WORLD) % 2, 0, &half));
    int *shared;
    OK(MPI_Alloc_mem((LONGEST + 5) * sizeof *shared, MPI_INFO_NULL, &shared));
    for (int round = 0; round < 90; round++) {
        int *vector = (round / 2 + rank_in(MPI_COMM_WORLD)) % 4 < 2 ? shared + 5 : sums[0];
        MPI_Comm comm = round % 3 == 2 ? half : MPI_COMM_WORLD;
        int count = counts[round % LENGTH(counts)], root = round % size_of(comm);
        fill(vector, count, round, comm);
        OK(MPI_Allreduce(MPI_IN_PLACE, vector, count, MPI_INT, MPI_SUM, comm));
        if (round % 4 == 0) OK(MPI_Bcast(vector, count, MPI_INT, root, comm));
        check_sums(vector, count, round, comm);
        // All but the root leave before their results have been read.
        int is_root = rank_in(comm) == root;
        fill(vector, count, -round, comm);
        OK(MPI_Reduce(is_root ? MPI_IN_PLACE : vector, is_root ? vector : NULL, count, MPI_INT, MPI_SUM, root, comm));
        if (is_root) check_sums(vector, count, -round, comm);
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
    OK(MPI_Free_mem(shared));
    OK(MPI_Comm_free(&half));
    OK(MPI_Finalize());
}
