// Collectives that span hosts: vectors of several segments, and blocks of which some are relayed and some are not.
// ranks: 5
// transports: mixed
// unchecked: one of its gathers sends less than the root has room for
#include "check.h"

enum { RANKS = 5, VECTOR = (7 << 20) / 2 / sizeof(int) + 3, LONG_BLOCK = 600 };
static int rank, vector[VECTOR], out[RANKS * LONG_BLOCK], in[RANKS * LONG_BLOCK];

static void fill(int offset) {
    for (int i = 0; i < VECTOR; i++) vector[i] = i + offset;
}

static void expect(int factor, int offset) {
    for (int i = 0; i < VECTOR; i++)
        if (vector[i] != factor * i + offset) FAIL("element %d is %d", i, vector[i]);
}

static void long_vectors(MPI_Comm comm, int root) {
    MPI_Request request;
    fill(rank);
    OK(MPI_Ibcast(vector, VECTOR, MPI_INT, root, comm, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    expect(1, root);
    fill(rank);
    OK(MPI_Reduce(rank == root ? MPI_IN_PLACE : vector, rank == root ? vector : NULL, VECTOR, MPI_INT, MPI_SUM, root, comm));
    expect(rank == root ? RANKS : 1, rank == root ? RANKS * (RANKS - 1) / 2 : rank);
    fill(rank);
    OK(MPI_Allreduce(MPI_IN_PLACE, vector, VECTOR, MPI_INT, MPI_SUM, comm));
    expect(RANKS, RANKS * (RANKS - 1) / 2);
}

/* It is the same both ways, as MPI_IN_PLACE needs. */
static int length(int round, int from, int to) {
    const int lengths[] = {0, 1, 128, 129, 512, 513, LONG_BLOCK};
    return lengths[(round + from + to + from * to) % LENGTH(lengths)];
}

static void expect_block(int round, int from, int to, int at) {
    for (int i = 0; i < length(round, from, to); i++) CHECK_EQ(in[at * LONG_BLOCK + i], 1000 * (10 * from + to) + i);
}

static void varying_blocks(MPI_Comm comm, int round) {
    int counts[RANKS], room[RANKS], at[RANKS], root = round % RANKS;
    for (int peer = 0; peer < RANKS; peer++) {
        counts[peer] = length(round, rank, peer), at[peer] = peer * LONG_BLOCK, room[peer] = counts[peer] ? LONG_BLOCK : 0;
        for (int i = 0; i < LONG_BLOCK; i++) out[at[peer] + i] = 1000 * (10 * rank + peer) + i;
    }
    memcpy(in, out, sizeof in);
    OK(MPI_Alltoallv(round % 2 ? MPI_IN_PLACE : out, counts, at, MPI_INT, in, counts, at, MPI_INT, comm));
    for (int peer = 0; peer < RANKS; peer++) expect_block(round, peer, rank, peer);
    memset(in, 0, sizeof in);
    OK(MPI_Gatherv(out + at[root], counts[root], MPI_INT, in, round % 2 ? room : counts, at, MPI_INT, root, comm));
    for (int peer = 0; rank == root && peer < RANKS; peer++) expect_block(round, peer, root, peer);
    OK(MPI_Scatterv(out, counts, at, MPI_INT, in, counts[root], MPI_INT, root, comm));
    expect_block(round, root, rank, 0);
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    for (int stride = 1; stride <= 3; stride += 2) {
        MPI_Comm comm;
        OK(MPI_Comm_split(MPI_COMM_WORLD, 0, rank_in(MPI_COMM_WORLD) * stride % RANKS, &comm));
        rank = rank_in(comm);
        long_vectors(comm, stride);
        for (int round = 0; round < 14; round++) varying_blocks(comm, round);
        OK(MPI_Comm_free(&comm));
    }
    return MPI_Finalize();
}
