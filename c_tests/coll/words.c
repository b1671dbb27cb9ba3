// Barriers, reductions of one word and splits, which few ranks make without messages unless one of them has threads.
// ranks: 2 3 4
// transports: sm ofi
// settings: THREADED_RANK=1
// unchecked: it errs on purpose
#include "check.h"
#include <time.h>

#define WORLD MPI_COMM_WORLD
static int rank, size;

static void check_sum(int round, MPI_Comm comm) {
    long wide = ((long)round << 32) + rank, wide_sum;
    OK(MPI_Allreduce(&wide, &wide_sum, 1, MPI_LONG, MPI_SUM, comm));
    CHECK_EQ(wide_sum, ((long)round << 32) * size + size * (size - 1) / 2);
    signed char narrow[4] = {rank, round % 100, -rank, 77};
    OK(MPI_Allreduce(MPI_IN_PLACE, narrow, 3, MPI_SIGNED_CHAR, MPI_MAX, comm));
    CHECK(memcmp(narrow, (signed char[]){size - 1, round % 100, 0, 77}, 4) == 0);
}

static void communicators_take_turns(void) {
    MPI_Comm comms[3] = {WORLD};
    OK(MPI_Comm_dup(WORLD, &comms[1]));
    OK(MPI_Comm_split(WORLD, 0, -rank, &comms[2]));
    for (int round = 0; round < 1500; round++) {
        check_sum(round, comms[round % 3]);
        if (round % 7 == 0) OK(MPI_Barrier(comms[round % 2]));
        // Long enough for the others to fall asleep.
        if (round % 500 == rank) nanosleep(&(struct timespec){.tv_nsec = 30000000}, NULL);
    }
    OK(MPI_Comm_free(&comms[1]));
    OK(MPI_Comm_free(&comms[2]));
}

/* Rank 0 cannot come to the barrier unless rank 1 receives while it waits there. */
static void a_barrier_makes_progress(void) {
    enum { LONG = 1 << 20 };
    static char bytes[LONG];
    for (int round = 0; round < 20; round++) {
        MPI_Request request = MPI_REQUEST_NULL;
        bytes[LONG - 1] = rank == 0 ? round : -1;
        if (rank == 0) OK(MPI_Ssend(bytes, LONG, MPI_CHAR, 1, 0, WORLD));
        if (rank == 1) OK(MPI_Irecv(bytes, LONG, MPI_CHAR, 0, 0, WORLD, &request));
        OK(MPI_Barrier(WORLD));
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK_EQ(bytes[LONG - 1], rank <= 1 ? round : -1);
    }
}

/* All are alive at once, and each must get its own message. */
static void splits_have_their_own_contexts(void) {
    enum { SPLITS = 100 };
    MPI_Comm parts[2 * SPLITS];
    MPI_Request sends[2 * SPLITS];
    int marks[2 * SPLITS], got;
    for (int i = 0; i < 2 * SPLITS; i += 2) {
        OK(MPI_Comm_split(WORLD, rank % (1 + i % 3), i % 4 ? rank : -rank, &parts[i]));
        OK(MPI_Comm_dup(parts[i], &parts[i + 1]));
    }
    for (int i = 0; i < 2 * SPLITS; i++) {
        marks[i] = i;
        OK(MPI_Isend(&marks[i], 1, MPI_INT, (rank_in(parts[i]) + 1) % size_of(parts[i]), 0, parts[i], &sends[i]));
    }
    for (int i = 2 * SPLITS - 1; i >= 0; i--) {
        OK(MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, parts[i], MPI_STATUS_IGNORE));
        CHECK_EQ(got, i);
        OK(MPI_Wait(&sends[i], MPI_STATUS_IGNORE));
        OK(MPI_Comm_free(&parts[i]));
    }
}

static void a_longer_vector_is_an_error_and_no_hang(void) {
    int terms[100] = {0}, sums[100], counts[] = {2, 3, 100};
    for (int i = 0; i < LENGTH(counts); i++) {
        int code = MPI_Allreduce(terms, sums, rank == 0 ? counts[i] : 1, MPI_INT, MPI_SUM, WORLD);
        FAILS(code, rank == 0 ? MPI_SUCCESS : MPI_ERR_TRUNCATE);
        check_sum(i, WORLD);
    }
}

int main(void) {
    const char *threaded = getenv("THREADED_RANK");
    int level = threaded && atoi(threaded) == atoi(getenv("PMI_RANK")) ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    OK(MPI_Init_thread(NULL, NULL, level, &(int){0}));
    rank = rank_in(WORLD), size = size_of(WORLD);
    return_errors();
    communicators_take_turns();
    a_barrier_makes_progress();
    splits_have_their_own_contexts();
    a_longer_vector_is_an_error_and_no_hang();
    OK(MPI_Finalize());
}
