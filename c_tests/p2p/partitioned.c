// Partitions arrive one by one, also where the two sides cut the message differently.
// ranks: 1 3
#include "pattern.h"

enum { SENT = 6, RECEIVED = 3 };

static int has_arrived(MPI_Request request, int partition) {
    int flag;
    OK(MPI_Parrived(request, partition, &flag));
    return flag;
}

static void transfer(int per_partition, int stride) {
    int count = SENT * per_partition, *out = calloc(count * stride, sizeof(int)), *in = calloc(count * stride, sizeof(int));
    MPI_Datatype spaced;
    MPI_Request both[2];
    MPI_Status statuses[2];
    OK(MPI_Type_create_resized(MPI_INT, 0, stride * sizeof(int), &spaced));
    OK(MPI_Type_commit(&spaced));
    OK(MPI_Precv_init(in, RECEIVED, count / RECEIVED, spaced, previous_rank(), 4, WORLD, MPI_INFO_NULL, &both[0]));
    OK(MPI_Psend_init(out, SENT, per_partition, spaced, next_rank(), 4, WORLD, MPI_INFO_NULL, &both[1]));
    OK(MPI_Type_free(&spaced));
    CHECK(has_arrived(both[0], 0) && has_arrived(MPI_REQUEST_NULL, 0));
    FAILS(MPI_Pready(0, both[1]), MPI_ERR_REQUEST);
    for (int round = 0; round < 2; round++) {
        OK(MPI_Startall(2, both));
        for (int i = 0; i < count; i++) out[i * stride] = i + round;
        OK(MPI_Pready_range(4, 5, both[1]));
        while (!has_arrived(both[0], 2)) {}
        CHECK(in[(count - 1) * stride] == count - 1 + round && !has_arrived(both[0], 0));
        OK(MPI_Barrier(WORLD));
        FAILS(MPI_Pready(SENT, both[1]), MPI_ERR_ARG);
        OK(MPI_Pready_list(3, (int[]){3, 0, 1}, both[1]));
        OK(MPI_Pready(2, both[1]));
        OK(MPI_Waitall(2, both, statuses));
        CHECK_STATUS(statuses[0], previous_rank(), 4, count * sizeof(int));
        for (int i = 0; i < count * stride; i++) CHECK_EQ(in[i], i % stride ? 0 : i / stride + round);
    }
    for (int i = 0; i < 2; i++) OK(MPI_Request_free(&both[i]));
    free(out), free(in);
}

static void empty_partitions_arrive_one_by_one(void) {
    MPI_Request both[2];
    OK(MPI_Precv_init(NULL, 2, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &both[0]));
    OK(MPI_Psend_init(NULL, 2, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &both[1]));
    OK(MPI_Startall(2, both));
    OK(MPI_Pready(1, both[1]));
    while (!has_arrived(both[0], 1)) {}
    CHECK(!has_arrived(both[0], 0));
    OK(MPI_Pready(0, both[1]));
    for (int i = 0; i < 2; i++) OK(MPI_Wait(&both[i], MPI_STATUS_IGNORE)), OK(MPI_Request_free(&both[i]));
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    return_errors();
    transfer(1, 1), transfer(5, 2), transfer(50000, 1), transfer(30000, 3);
    empty_partitions_arrive_one_by_one();
    OK(MPI_Finalize());
}
