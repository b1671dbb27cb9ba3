// Blocking collectives in the shared segment: blocks that do not fit, lengths that differ, and ranks that leave early.
// ranks: 3 7
// transports: sm ofi
// settings: STARLING_COLL=star
// unchecked: its collectives disagree on purpose
#include "check.h"
#include <unistd.h>

enum { MOST_RANKS = 64, LONG_BLOCK = 6000 };
static int rank, size;

/* In every third round, the blocks of one rank are too long for its row. */
static int block_length(int round, int from, int to) {
    return round % 3 == 2 && from == round % size ? LONG_BLOCK : (round + from + 2 * to) % 5;
}

static void exchange(MPI_Comm comm, int round) {
    static int out[MOST_RANKS * LONG_BLOCK], in[MOST_RANKS * LONG_BLOCK];
    int send_counts[MOST_RANKS], recv_counts[MOST_RANKS], at[MOST_RANKS];
    for (int peer = 0; peer < size; peer++) {
        at[peer] = peer * LONG_BLOCK;
        send_counts[peer] = block_length(round, rank, peer);
        recv_counts[peer] = block_length(round, peer, rank);
        for (int i = 0; i < send_counts[peer]; i++) out[at[peer] + i] = round + 10 * rank + 100 * peer + i;
    }
    OK(MPI_Alltoallv(out, send_counts, at, MPI_INT, in, recv_counts, at, MPI_INT, comm));
    for (int peer = 0; peer < size; peer++)
        for (int i = 0; i < recv_counts[peer]; i++) CHECK_EQ(in[at[peer] + i], round + 10 * peer + 100 * rank + i);
}

static void one_round(MPI_Comm comm, int round) {
    int mine = round + rank, sum, all[MOST_RANKS];
    exchange(comm, round);
    OK(MPI_Allreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, comm));
    CHECK_EQ(sum, size * round + size * (size - 1) / 2);
    OK(MPI_Allgather(&mine, 1, MPI_INT, all, 1, MPI_INT, comm));
    for (int peer = 0; peer < size; peer++) CHECK_EQ(all[peer], round + peer);
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    return_errors();
    rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    for (int life = 0; life < 20; life++) {
        MPI_Comm comm;
        OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
        for (int round = 0; round < 10; round++) one_round(comm, life + round);
        /* The rank that made the segment comes last, to sleepers, and is the first to free it. */
        if (rank == 0 && life % 10 == 0) usleep(30000);
        one_round(comm, 0);
        OK(MPI_Comm_free(&comm));
    }
    if (getenv("STARLING_COLL")) {
        int terms[2] = {1, 2}, sums[2];
        FAILS(MPI_Allreduce(terms, sums, rank == 1 ? 2 : 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD), MPI_ERR_TRUNCATE);
        one_round(MPI_COMM_WORLD, 0);
    }
    OK(MPI_Finalize());
}
