// Programs that the standard calls erroneous, but that have one plain meaning and run on other libraries.
// ranks: 1 2 3
// transports: sm ofi
#include "check.h"

static void errors_of_no_object_follow_the_world(void) {
    char port[MPI_MAX_PORT_NAME];
    OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    FAILS(MPI_Type_size(MPI_DATATYPE_NULL, &(int){0}), MPI_ERR_TYPE);
    FAILS(MPI_Lookup_name("nobody's service", MPI_INFO_NULL, port), MPI_ERR_NAME);
}

static void no_items_need_no_datatype(int rank, int size) {
    const MPI_Datatype none = MPI_DATATYPE_NULL;
    int next = (rank + 1) % size, previous = (rank + size - 1) % size, zeros[3] = {0};
    MPI_Request request;
    MPI_Status status;
    OK(MPI_Irecv(NULL, 0, none, previous, 1, MPI_COMM_WORLD, &request));
    OK(MPI_Send(NULL, 0, none, next, 1, MPI_COMM_WORLD));
    OK(MPI_Wait(&request, &status));
    CHECK_EQ(status.MPI_SOURCE, previous);
    OK(MPI_Isend(NULL, 0, none, next, 2, MPI_COMM_WORLD, &request));
    OK(MPI_Recv(NULL, 0, none, previous, MPI_ANY_TAG, MPI_COMM_WORLD, &status));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_EQ(status.MPI_TAG, 2);
    OK(MPI_Sendrecv(NULL, 0, none, next, 3, NULL, 0, none, previous, 3, MPI_COMM_WORLD, &status));
    OK(MPI_Bcast(NULL, 0, none, 0, MPI_COMM_WORLD));
    OK(MPI_Allgather(NULL, 0, none, NULL, 0, none, MPI_COMM_WORLD));
    OK(MPI_Alltoallv(NULL, zeros, zeros, none, NULL, zeros, zeros, none, MPI_COMM_WORLD));
    FAILS(MPI_Send(zeros, 1, none, next, 0, MPI_COMM_WORLD), MPI_ERR_TYPE);
}

static void bytes_are_unsigned_numbers(int rank, int size) {
    unsigned char mine[2] = {rank + 1, rank ? 1 : 200}, result[2];
    OK(MPI_Allreduce(mine, result, 1, MPI_BYTE, MPI_SUM, MPI_COMM_WORLD));
    CHECK_EQ(result[0], size * (size + 1) / 2);
    OK(MPI_Allreduce(mine, result, 2, MPI_BYTE, MPI_MAX, MPI_COMM_WORLD));
    CHECK(result[0] == size && result[1] == 200);
}

static int free_own_key(MPI_Comm comm, int key, void *value, void *deletions) {
    (void)comm, (void)value;
    ++*(int *)deletions;
    return MPI_Comm_free_keyval(&key);
}

static void a_key_lives_until_its_last_attribute_is_gone(void) {
    MPI_Comm first, second;
    int key, deletions = 0, found;
    void *value;
    OK(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, free_own_key, &key, &deletions));
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &first));
    OK(MPI_Comm_set_attr(first, key, NULL));
    OK(MPI_Comm_dup(first, &second));
    OK(MPI_Comm_free(&first));
    OK(MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found));
    CHECK(!found);
    OK(MPI_Comm_set_attr(second, key, NULL));
    OK(MPI_Comm_free(&second));
    CHECK_EQ(deletions, 3);
    FAILS(MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL), MPI_ERR_KEYVAL);
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    errors_of_no_object_follow_the_world();
    no_items_need_no_datatype(rank, size);
    bytes_are_unsigned_numbers(rank, size);
    a_key_lives_until_its_last_attribute_is_gone();
    OK(MPI_Finalize());
}
