// Duplicates, subsets, hints and freeing.
// ranks: 1 2 5
#include "works.h"

static int rank, size;

/* Enough to use up a parent's spare ids several times. Each message must stay on its own communicator. */
static void many_at_once(void) {
    enum { COUNT = 100 };
    MPI_Comm copies[COUNT];
    MPI_Request requests[COUNT + 1];
    int word = rank == 0 ? 42 : 0, numbers[COUNT], received;
    OK(MPI_Ibcast(&word, 1, MPI_INT, 0, MPI_COMM_WORLD, &requests[COUNT]));
    for (int i = 0; i < COUNT; i++) OK(MPI_Comm_idup(MPI_COMM_WORLD, &copies[i], &requests[i]));
    for (int i = 0; i <= COUNT; i++) OK(MPI_Wait(&requests[rank % 2 ? i : COUNT - i], MPI_STATUS_IGNORE));
    CHECK_EQ(word, 42);
    for (int i = 0; i < COUNT; i++) {
        numbers[i] = i;
        OK(MPI_Isend(&numbers[i], 1, MPI_INT, (rank + 1) % size, 0, copies[i], &requests[i]));
    }
    for (int i = COUNT - 1; i >= 0; i--) {
        OK(MPI_Recv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, copies[i], MPI_STATUS_IGNORE));
        CHECK_EQ(received, i);
    }
    for (int i = 0; i < COUNT; i++) {
        OK(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
        OK(MPI_Comm_free(&copies[i]));
    }
}

static void idup_does_not_block(void) {
    MPI_Comm parent = MPI_COMM_WORLD, child;
    for (int depth = 0; depth < 10; depth++) {
        MPI_Request request;
        if (rank == 0)
            for (int other = 1; other < size; other++) OK(MPI_Recv(NULL, 0, MPI_INT, other, 0, parent, MPI_STATUS_IGNORE));
        OK(MPI_Comm_idup(parent, &child, &request));
        if (rank != 0) OK(MPI_Ssend(NULL, 0, MPI_INT, 0, 0, parent));
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK_EQ(likeness(child, parent), MPI_CONGRUENT);
        if (depth > 0) OK(MPI_Comm_free(&parent));
        parent = child;
    }
    check_and_free(&child, rank, size);
}

static void pending_operations_outlive_the_handle(void) {
    MPI_Comm copy;
    MPI_Request requests[3];
    int received, sum;
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &copy));
    OK(MPI_Irecv(&received, 1, MPI_INT, (rank + 1) % size, 0, copy, &requests[0]));
    OK(MPI_Issend(&rank, 1, MPI_INT, (rank + size - 1) % size, 0, copy, &requests[1]));
    OK(MPI_Iallreduce(&size, &sum, 1, MPI_INT, MPI_SUM, copy, &requests[2]));
    MPI_Comm stale = copy;
    OK(MPI_Comm_free(&copy));
    for (int i = 0; i < 3; i++) OK(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
    CHECK(received == (rank + 1) % size && sum == size * size);
    FAILS(MPI_Comm_rank(stale, &sum), MPI_ERR_COMM);
}

static void subsets(void) {
    MPI_Comm part;
    int last = (size - 1 - rank % 2) / 2;
    MPI_Group alike = every(MPI_COMM_WORLD, 2 * last + rank % 2, 0, -2);
    OK(MPI_Comm_create(MPI_COMM_WORLD, alike, &part));
    check_and_free(&part, last - rank / 2, last + 1);
    OK(MPI_Comm_create(MPI_COMM_WORLD, MPI_GROUP_EMPTY, &part));
    CHECK(part == MPI_COMM_NULL);

    for (int round = 0; round < 2 + rank % 2; round++) {
        OK(MPI_Comm_create_group(MPI_COMM_WORLD, alike, 7, &part));
        if (size > 2) CHECK_EQ(likeness(part, MPI_COMM_WORLD), MPI_UNEQUAL);
        check_and_free(&part, last - rank / 2, last + 1);
    }
    OK(MPI_Comm_create_group(MPI_COMM_WORLD, MPI_GROUP_EMPTY, 7, &part));
    CHECK(part == MPI_COMM_NULL);
    FAILS(MPI_Comm_create_group(MPI_COMM_WORLD, alike, -2, &part), MPI_ERR_TAG);
    OK(MPI_Group_free(&alike));

    MPI_Group reversed = every(MPI_COMM_WORLD, size - 1, 0, -1);
    OK(MPI_Comm_create(MPI_COMM_WORLD, reversed, &part));
    CHECK_EQ(likeness(part, MPI_COMM_WORLD), size > 1 ? MPI_SIMILAR : MPI_CONGRUENT);
    CHECK_EQ(likeness(part, part), MPI_IDENT);
    check_and_free(&part, size - 1 - rank, size);
    if (size > 1) FAILS(MPI_Comm_create(MPI_COMM_SELF, reversed, &part), MPI_ERR_GROUP);
    OK(MPI_Group_free(&reversed));
}

static int promises_no_any_tag(MPI_Comm comm) {
    char value[8];
    int flag;
    MPI_Info used;
    OK(MPI_Comm_get_info(comm, &used));
    OK(MPI_Info_get(used, "teapot", sizeof value - 1, value, &flag));
    CHECK(!flag);
    OK(MPI_Info_get(used, "mpi_assert_no_any_tag", sizeof value - 1, value, &flag));
    CHECK(flag);
    OK(MPI_Info_free(&used));
    return strcmp(value, "true") == 0;
}

static void hints(void) {
    MPI_Info given;
    MPI_Comm hinted, plain;
    OK(MPI_Info_create(&given));
    OK(MPI_Info_set(given, "mpi_assert_no_any_tag", "true"));
    OK(MPI_Info_set(given, "teapot", "true"));
    OK(MPI_Comm_dup_with_info(MPI_COMM_WORLD, given, &hinted));
    OK(MPI_Comm_dup(hinted, &plain));
    CHECK(promises_no_any_tag(hinted) && !promises_no_any_tag(plain));
    OK(MPI_Comm_set_info(plain, given));
    CHECK(promises_no_any_tag(plain));
    OK(MPI_Comm_free(&hinted));
#if MPI_VERSION >= 4
    MPI_Request request;
    OK(MPI_Comm_idup_with_info(MPI_COMM_WORLD, given, &hinted, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK(promises_no_any_tag(hinted));
    OK(MPI_Comm_free(&hinted));
#endif
    OK(MPI_Comm_free(&plain));
    OK(MPI_Info_free(&given));
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    return_errors();
    rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    many_at_once();
    idup_does_not_block();
    pending_operations_outlive_the_handle();
    subsets();
    hints();
    MPI_Comm world = MPI_COMM_WORLD, none = MPI_COMM_NULL;
    FAILS(MPI_Comm_free(&world), MPI_ERR_COMM);
    FAILS(MPI_Comm_free(&none), MPI_ERR_COMM);
    OK(MPI_Finalize());
}
