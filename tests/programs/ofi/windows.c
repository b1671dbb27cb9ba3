/* windows: each rank works on the next one's window with what a network does itself and what it leaves to messages.
 * Rank 0 prints how many of its long copies were the network's own, and whether any of its atomics was. */
#include "variable.h"

enum { COUNT = 1 << 15, ROUNDS = 20 };
/* Places in a window, after those that are copied. */
enum { WORD = COUNT, TOTAL, SIZE };
static int64_t data[COUNT], *own;
static int rank, size, next;
static MPI_Win win;

static void put(int64_t seed) {
    for (int i = 0; i < COUNT; i++) data[i] = seed + i;
    OK(MPI_Put(data, COUNT, MPI_INT64_T, next, 0, COUNT, MPI_INT64_T, win));
}

static void expect(const int64_t *values, int64_t seed) {
    for (int i = 0; i < COUNT; i++) CHECK_EQ(values[i], seed + i);
}

static MPI_Group group_of(int member) {
    MPI_Group all, one;
    OK(MPI_Win_get_group(win, &all));
    OK(MPI_Group_incl(all, 1, &member, &one));
    return one;
}

/* Four long copies, one or two in each kind of epoch. */
static void copy(void) {
    OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win));
    put(1);
    OK(MPI_Win_flush(next, win));
    memset(data, 0, sizeof data);
    OK(MPI_Get(data + 1, COUNT - 1, MPI_INT64_T, next, 1, COUNT - 1, MPI_INT64_T, win));
    OK(MPI_Win_unlock(next, win));
    data[0] = 1;
    expect(data, 1);

    OK(MPI_Win_fence(0, win));
    put(2);
    OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
    expect(own, 2);

    OK(MPI_Win_post(group_of((rank + size - 1) % size), 0, win));
    OK(MPI_Win_start(group_of(next), 0, win));
    put(3);
    OK(MPI_Win_complete(win));
    OK(MPI_Win_wait(win));
    expect(own, 3);
}

static int64_t fetch(int64_t operand, int target, int place, MPI_Op op) {
    int64_t found;
    OK(MPI_Fetch_and_op(&operand, &found, MPI_INT64_T, target, place, op, win));
    OK(MPI_Win_flush(target, win));
    return found;
}

static void apply_each_operation(void) {
    int64_t found[3], ten = 10, three = 3;
    OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win));
    CHECK_EQ(fetch(-4, next, WORD, MPI_REPLACE), 0);
    CHECK_EQ(fetch(16, next, WORD, MPI_SUM), -4);
    CHECK_EQ(fetch(6, next, WORD, MPI_BOR), 12);
    CHECK_EQ(fetch(7, next, WORD, MPI_BAND), 14);
    CHECK_EQ(fetch(5, next, WORD, MPI_BXOR), 6);
    for (int i = 0; i < 2; i++) {
        OK(MPI_Compare_and_swap(&ten, &three, &found[i], MPI_INT64_T, next, WORD, win));
        OK(MPI_Win_flush(next, win));
    }
    CHECK(found[0] == 3 && found[1] == 10);
    /* With no flush between them they keep their order, though the second is a message. */
    for (int i = 0; i < 3; i++) OK(MPI_Fetch_and_op(&three, &found[i], MPI_INT64_T, next, WORD, i == 1 ? MPI_PROD : MPI_SUM, win));
    OK(MPI_Win_flush(next, win));
    CHECK(found[0] == 10 && found[1] == 13 && found[2] == 39);
    CHECK_EQ(fetch(0, next, WORD, MPI_NO_OP), 42);
    OK(MPI_Win_unlock(next, win));
}

/* No update is lost, whichever way it takes. */
static void count_together(void) {
    for (int round = 0; round < ROUNDS; round++) {
        OK(MPI_Win_lock((round + rank) % 2 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 0, 0, win));
        fetch(1, 0, TOTAL, MPI_SUM);
        fetch(1, 0, TOTAL, MPI_PROD);
        OK(MPI_Win_unlock(0, win));
    }
    OK(MPI_Barrier(MPI_COMM_WORLD));
    if (rank == 0) CHECK_EQ(own[TOTAL], ROUNDS * size);
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD), next = (rank + 1) % size;
    struct variable copies = start_variable("network_window_copies"), atomics = start_variable("network_window_atomics");
    own = calloc(SIZE, sizeof *own);
    OK(MPI_Win_create(own, SIZE * sizeof *own, sizeof *own, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    /* Until the provider has connected, it refuses them. */
    while (value_of(copies) == 0) {
        OK(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win));
        OK(MPI_Put(data, 1, MPI_INT64_T, next, 0, 1, MPI_INT64_T, win));
        OK(MPI_Win_unlock(next, win));
    }
    copy();
    OK(MPI_Barrier(MPI_COMM_WORLD));
    apply_each_operation();
    count_together();
    if (rank == 0) printf("%llu of 4 copies, %s atomics\n", value_of(copies) - 1, value_of(atomics) ? "some" : "no");
    OK(MPI_Win_free(&win));
    return MPI_Finalize();
}
