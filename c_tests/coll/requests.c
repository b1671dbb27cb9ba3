// Nonblocking and persistent collectives that overlap, start in any order, and outlive the objects that they name.
// ranks: 1 3
#include "check.h"

enum { MANY = 20 };

static int rank, size;

static void many_in_flight(void) {
    MPI_Request requests[2 * MANY];
    int values[MANY], sums[MANY];
    for (int i = 0; i < MANY; i++) {
        values[i] = rank == i % size ? 100 + i : -1;
        sums[i] = i + rank;
        OK(MPI_Ibcast(&values[i], 1, MPI_INT, i % size, MPI_COMM_WORLD, &requests[2 * i]));
        OK(MPI_Iallreduce(MPI_IN_PLACE, &sums[i], 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &requests[2 * i + 1]));
        if (i == MANY / 2) OK(MPI_Barrier(MPI_COMM_WORLD));
    }
    for (int i = 2 * MANY - 1; i >= 0; i--) OK(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
    for (int i = 0; i < MANY; i++) CHECK(values[i] == 100 + i && sums[i] == i + size - 1);
}

/* No rank leaves a barrier before the last has entered it, which that rank does once they have all looked. */
static void barrier_waits_for_the_last(void) {
    MPI_Request barrier;
    int is_last = rank == size - 1, done = 0;
    if (!is_last) OK(MPI_Ibarrier(MPI_COMM_WORLD, &barrier));
    for (int look = 0; look < 100 && !is_last && !done; look++) OK(MPI_Test(&barrier, &done, MPI_STATUS_IGNORE));
    CHECK(!done);
    if (!is_last) OK(MPI_Send(NULL, 0, MPI_INT, size - 1, 0, MPI_COMM_WORLD));
    for (int other = 0; is_last && other < size - 1; other++)
        OK(MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    if (is_last) OK(MPI_Ibarrier(MPI_COMM_WORLD, &barrier));
    OK(MPI_Wait(&barrier, MPI_STATUS_IGNORE));
}

static void persistent_ones_start_in_any_order(void) {
    MPI_Request requests[4];
    int terms[2], sums[2], ranks[size];
    for (int i = 0; i < 2; i++)
        OK(MPI_Allreduce_init(&terms[i], &sums[i], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[i]));
    OK(MPI_Allgather_init(terms, 1, MPI_INT, ranks, 1, MPI_INT, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[2]));
    OK(MPI_Barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, &requests[3]));
    for (int turn = 0; turn < 8; turn++) {
        terms[0] = turn + rank, terms[1] = 1000 * turn;
        for (int i = 0; i < 4; i++) OK(MPI_Start(&requests[(i + turn * rank) % 4]));
        OK(MPI_Waitall(4, requests, MPI_STATUSES_IGNORE));
        CHECK_EQ(sums[0], size * turn + size * (size - 1) / 2);
        CHECK_EQ(sums[1], 1000 * turn * size);
        for (int other = 0; other < size; other++) CHECK_EQ(ranks[other], turn + other);
    }
    for (int i = 0; i < 4; i++) OK(MPI_Request_free(&requests[i]));
}

static void add_pairs(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)type;
    for (int i = 0; i < 2 * *count; i++) ((int *)inout)[i] += ((int *)in)[i];
}

static void objects_may_be_freed_first(void) {
    MPI_Comm comm;
    MPI_Datatype pair;
    MPI_Op op;
    MPI_Request request;
    int terms[] = {1, 2}, sums[2];
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    OK(MPI_Type_contiguous(2, MPI_INT, &pair));
    OK(MPI_Type_commit(&pair));
    OK(MPI_Op_create(add_pairs, 1, &op));
    OK(MPI_Iallreduce(terms, sums, 1, pair, op, comm, &request));
    OK(MPI_Op_free(&op));
    OK(MPI_Type_free(&pair));
    OK(MPI_Comm_free(&comm));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK(sums[0] == size && sums[1] == 2 * size);
}

int main(int argc, char **argv) {
    OK(MPI_Init(&argc, &argv));
    rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    many_in_flight();
    barrier_waits_for_the_last();
    persistent_ones_start_in_any_order();
    objects_may_be_freed_first();
    return MPI_Finalize();
}
