/* Shows that a new communicator carries messages and collectives. */
#ifndef WORKS_H
#define WORKS_H

#include "check.h"

static inline int is_inter(MPI_Comm comm) {
    int flag;
    OK(MPI_Comm_test_inter(comm, &flag));
    return flag;
}

static inline int peer_count(MPI_Comm comm) {
    int count = size_of(comm);
    if (is_inter(comm)) OK(MPI_Comm_remote_size(comm, &count));
    return count;
}

/* Every rank sends its rank to every peer, then all are summed. */
static inline void check_works(MPI_Comm comm) {
    int rank = rank_in(comm), peers = peer_count(comm), received, sum;
    MPI_Request *sends = malloc(peers * sizeof *sends);
    for (int peer = 0; peer < peers; peer++) OK(MPI_Isend(&rank, 1, MPI_INT, peer, 0, comm, &sends[peer]));
    for (int peer = 0; peer < peers; peer++) {
        OK(MPI_Recv(&received, 1, MPI_INT, peer, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE));
        CHECK_EQ(received, peer);
    }
    for (int peer = 0; peer < peers; peer++) OK(MPI_Wait(&sends[peer], MPI_STATUS_IGNORE));
    free(sends);
    OK(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm));
    CHECK_EQ(sum, peers * (peers - 1) / 2);
}

static inline void check_and_free(MPI_Comm *comm, int rank, int size) {
    CHECK_EQ(rank_in(*comm), rank);
    CHECK_EQ(size_of(*comm), size);
    check_works(*comm);
    OK(MPI_Comm_free(comm));
    CHECK(*comm == MPI_COMM_NULL);
}

static inline int likeness(MPI_Comm first, MPI_Comm second) {
    int result;
    OK(MPI_Comm_compare(first, second, &result));
    return result;
}

/* The ranks first, first + stride, ... up to last of a communicator's local group. */
static inline MPI_Group every(MPI_Comm comm, int first, int last, int stride) {
    MPI_Group all, some;
    OK(MPI_Comm_group(comm, &all));
    OK(MPI_Group_range_incl(all, 1, (int[][3]){{first, last, stride}}, &some));
    OK(MPI_Group_free(&all));
    return some;
}

#endif
