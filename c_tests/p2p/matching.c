// The order of matching, with wildcards, probes and deep queues.
// ranks: 1 2 5
// unchecked: it relies on buffering
#include "pattern.h"

enum { DEPTH = 3000 };

static void send_int(int value, int tag, MPI_Comm comm) { OK(MPI_Send(&value, 1, MPI_INT, next_rank(), tag, comm)); }

static int recv_int(int source, int tag, MPI_Comm comm) {
    int value;
    OK(MPI_Recv(&value, 1, MPI_INT, source, tag, comm, MPI_STATUS_IGNORE));
    return value;
}

static void the_earliest_receive_wins(void) {
    int from = previous_rank(), got[6];
    int sources[] = {from, MPI_ANY_SOURCE, from, MPI_ANY_SOURCE, from, from};
    int tags[] = {9, 1, MPI_ANY_TAG, MPI_ANY_TAG, 1, MPI_ANY_TAG};
    MPI_Request requests[6];
    for (int i = 0; i < 6; i++) OK(MPI_Irecv(&got[i], 1, MPI_INT, sources[i], tags[i], WORLD, &requests[i]));
    OK(MPI_Barrier(WORLD));
    for (int i = 1; i < 6; i++) send_int(i, 1, WORLD);
    send_int(0, 9, WORLD);
    OK(MPI_Waitall(6, requests, MPI_STATUSES_IGNORE));
    for (int i = 0; i < 6; i++) CHECK_EQ(got[i], i);
}

static void the_earliest_message_wins(void) {
    MPI_Comm other;
    OK(MPI_Comm_dup(WORLD, &other));
    send_int(-1, 0, other);
    for (int i = 0; i < DEPTH; i++) send_int(i, i % (DEPTH / 2), WORLD);
    CHECK_EQ(recv_int(previous_rank(), DEPTH / 2 - 1, WORLD), DEPTH / 2 - 1);
    CHECK_EQ(recv_int(MPI_ANY_SOURCE, DEPTH / 2 - 1, WORLD), DEPTH - 1);
    for (int i = 0; i < DEPTH / 2 - 1; i++) CHECK_EQ(recv_int(i % 2 ? MPI_ANY_SOURCE : previous_rank(), MPI_ANY_TAG, WORLD), i);
    for (int tag = DEPTH / 2 - 2; tag >= 0; tag--) CHECK_EQ(recv_int(previous_rank(), tag, WORLD), DEPTH / 2 + tag);
    CHECK_EQ(recv_int(MPI_ANY_SOURCE, MPI_ANY_TAG, other), -1);
    OK(MPI_Comm_free(&other));
}

static void everyone_to_one(void) {
    int size = size_of(WORLD), *seen = calloc(size, sizeof *seen);
    OK(MPI_Barrier(WORLD));
    for (int i = 0; i < DEPTH; i++) OK(MPI_Send(&i, 1, MPI_INT, 0, 3, WORLD));
    for (int i = 0, value; rank_in(WORLD) == 0 && i < size * DEPTH; i++) {
        MPI_Status status;
        OK(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 3, WORLD, &status));
        CHECK_EQ(value, seen[status.MPI_SOURCE]++);
    }
    OK(MPI_Barrier(WORLD));
    free(seen);
}

static void a_claimed_message_is_nobody_elses(void) {
    MPI_Message first, second;
    MPI_Request request;
    MPI_Status status;
    int flag, value;
    OK(MPI_Iprobe(MPI_ANY_SOURCE, 7, WORLD, &flag, &status));
    CHECK(!flag);
    OK(MPI_Barrier(WORLD));
    for (int i = 0; i < 3; i++) send_int(i, 7, WORLD);
    OK(MPI_Mprobe(MPI_ANY_SOURCE, 7, WORLD, &first, &status));
    CHECK_STATUS(status, previous_rank(), 7, sizeof(int));
    for (flag = 0; !flag;) OK(MPI_Improbe(previous_rank(), 7, WORLD, &flag, &second, MPI_STATUS_IGNORE));
    for (flag = 0; !flag;) OK(MPI_Iprobe(previous_rank(), 7, WORLD, &flag, &status));
    CHECK_EQ(recv_int(previous_rank(), 7, WORLD), 2);
    OK(MPI_Imrecv(&value, 1, MPI_INT, &second, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK(value == 1 && second == MPI_MESSAGE_NULL);
    OK(MPI_Mrecv(&value, 1, MPI_INT, &first, &status));
    CHECK(value == 0 && first == MPI_MESSAGE_NULL);
    CHECK_STATUS(status, previous_rank(), 7, sizeof(int));
}

static void nobody_is_there_at_once(void) {
    MPI_Message message;
    MPI_Request requests[3];
    MPI_Status statuses[3];
    int flag, value = 1;
    OK(MPI_Send(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD));
    OK(MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &statuses[0]));
    OK(MPI_Probe(MPI_PROC_NULL, 0, WORLD, &statuses[1]));
    OK(MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, &statuses[2]));
    for (int i = 0; i < 3; i++) CHECK_STATUS(statuses[i], MPI_PROC_NULL, MPI_ANY_TAG, 0);
    CHECK(message == MPI_MESSAGE_NO_PROC);
    OK(MPI_Imrecv(&value, 1, MPI_INT, &message, &requests[0]));
    OK(MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 4, WORLD, &requests[1]));
    OK(MPI_Isend(&value, 1, MPI_INT, MPI_PROC_NULL, 4, WORLD, &requests[2]));
    OK(MPI_Waitall(3, requests, statuses));
    for (int i = 0; i < 2; i++) CHECK_STATUS(statuses[i], MPI_PROC_NULL, MPI_ANY_TAG, 0);
    OK(MPI_Improbe(MPI_PROC_NULL, 0, WORLD, &flag, &message, MPI_STATUS_IGNORE));
    OK(MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE));
    CHECK(flag && value == 1 && message == MPI_MESSAGE_NULL);
}

/* Two ranks keep each other busy until a third has got rid of a synchronous message, which needs one of them to notice. */
static void a_busy_pair_starves_nobody(void) {
    int rank = rank_in(WORLD), is_done = 0;
    MPI_Request request;
    if (size_of(WORLD) < 3 || rank > 2) return;
    if (rank == 2) {
        OK(MPI_Ssend(NULL, 0, MPI_INT, 0, 11, WORLD));
        OK(MPI_Send(NULL, 0, MPI_INT, 1, 11, WORLD));
        return;
    }
    OK(MPI_Irecv(NULL, 0, MPI_INT, 2, 11, WORLD, &request));
    while (!is_done) {
        if (rank == 1) {
            OK(MPI_Test(&request, &is_done, MPI_STATUS_IGNORE));
            OK(MPI_Send(&is_done, 1, MPI_INT, 0, 12, WORLD));
        } else {
            is_done = recv_int(1, 12, WORLD);
        }
    }
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    the_earliest_receive_wins();
    the_earliest_message_wins();
    everyone_to_one();
    a_claimed_message_is_nobody_elses();
    nobody_is_there_at_once();
    a_busy_pair_starves_nobody();
    OK(MPI_Finalize());
}
