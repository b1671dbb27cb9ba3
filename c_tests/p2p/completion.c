// The wait and test families, cancellation, and requests that are freed.
// ranks: 1 2
#include "pattern.h"

enum { N = 4 };
static int got[N];
static MPI_Request requests[N];
static MPI_Status statuses[N];

/* Request 0 is null; the others wait for the tag of their index. */
static void post(void) {
    requests[0] = MPI_REQUEST_NULL;
    for (int i = 1; i < N; i++) OK(MPI_Irecv(&got[i], 1, MPI_INT, previous_rank(), i, WORLD, &requests[i]));
}

static void send_tag(int tag, int count) {
    OK(MPI_Barrier(WORLD));
    OK(MPI_Send((int[]){tag, 0}, count, MPI_INT, next_rank(), tag, WORLD));
}

static void one_at_a_time(void) {
    int flag, index, count, indices[N];
    post();
    OK(MPI_Testany(N, requests, &index, &flag, statuses));
    CHECK(!flag && index == MPI_UNDEFINED);
    OK(MPI_Testsome(N, requests, &count, indices, statuses));
    CHECK_EQ(count, 0);
    send_tag(2, 1);
    for (flag = 0; !flag;) OK(MPI_Request_get_status(requests[2], &flag, statuses));
    CHECK_STATUS(statuses[0], previous_rank(), 2, sizeof(int));
    OK(MPI_Testall(N, requests, &flag, statuses));
    CHECK(!flag && requests[2] != MPI_REQUEST_NULL);
#if MPI_VERSION >= 5
    OK(MPI_Request_get_status_any(N, requests, &index, &flag, statuses));
    CHECK(flag && index == 2);
    OK(MPI_Request_get_status_some(N, requests, &count, indices, statuses));
    CHECK(count == 1 && indices[0] == 2 && statuses[0].MPI_TAG == 2);
    OK(MPI_Request_get_status_all(N, requests, &flag, statuses));
    CHECK(!flag);
#endif
    OK(MPI_Waitany(N, requests, &index, statuses));
    CHECK(index == 2 && requests[2] == MPI_REQUEST_NULL && got[2] == 2);
    send_tag(3, 1);
    OK(MPI_Waitsome(N, requests, &count, indices, statuses));
    CHECK(count == 1 && indices[0] == 3 && statuses[0].MPI_TAG == 3);
    send_tag(1, 1);
    for (flag = 0; !flag;) OK(MPI_Testany(N, requests, &index, &flag, MPI_STATUS_IGNORE));
    CHECK_EQ(index, 1);
}

static void none_active(void) {
    int flag, index, count, indices[N];
    OK(MPI_Recv_init(got, 1, MPI_INT, 0, 0, WORLD, &requests[1]));
    OK(MPI_Waitany(N, requests, &index, statuses));
    CHECK_EQ(index, MPI_UNDEFINED);
    CHECK_STATUS(statuses[0], MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    OK(MPI_Testany(N, requests, &index, &flag, statuses));
    CHECK(flag && index == MPI_UNDEFINED);
    OK(MPI_Waitsome(N, requests, &count, indices, statuses));
    CHECK_EQ(count, MPI_UNDEFINED);
    OK(MPI_Testsome(0, NULL, &count, NULL, MPI_STATUSES_IGNORE));
    CHECK_EQ(count, MPI_UNDEFINED);
    memset(statuses, 1, sizeof statuses);
    OK(MPI_Wait(&requests[0], &statuses[0]));
    OK(MPI_Wait(&requests[1], &statuses[1]));
    OK(MPI_Waitall(2, requests, &statuses[2]));
    for (int i = 0; i < N; i++) {
        CHECK_STATUS(statuses[i], MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
        CHECK(statuses[i].MPI_ERROR == MPI_SUCCESS && !was_cancelled(&statuses[i]));
    }
    OK(MPI_Request_free(&requests[1]));
}

static void errors_go_in_the_statuses(void) {
    post();
    for (int tag = 1; tag < N; tag++) send_tag(tag, tag == 2 ? 2 : 1);
    FAILS(MPI_Waitall(N, requests, statuses), MPI_ERR_IN_STATUS);
    for (int i = 0; i < N; i++) FAILS(statuses[i].MPI_ERROR, i == 2 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
}

static void cancel(MPI_Request *request, int works) {
    OK(MPI_Cancel(request));
    OK(MPI_Wait(request, statuses));
    CHECK_EQ(was_cancelled(statuses), works);
}

static void cancelling(void) {
    enum { LONG = 3000000 };
    unsigned char *bytes = patterned(LONG, 0);
    int flag;
    OK(MPI_Irecv(got, 1, MPI_INT, MPI_ANY_SOURCE, 8, WORLD, requests)), cancel(requests, 1);
    OK(MPI_Issend(got, 1, MPI_INT, next_rank(), 9, WORLD, requests)), cancel(requests, 1);
    OK(MPI_Isend(bytes, LONG, MPI_BYTE, next_rank(), 9, WORLD, requests)), cancel(requests, 1);
    OK(MPI_Barrier(WORLD));
    OK(MPI_Iprobe(MPI_ANY_SOURCE, 9, WORLD, &flag, MPI_STATUS_IGNORE));
    CHECK(!flag);
    OK(MPI_Irecv(got, 1, MPI_INT, previous_rank(), 8, WORLD, &requests[1]));
    OK(MPI_Barrier(WORLD));
    OK(MPI_Issend(&flag, 1, MPI_INT, next_rank(), 8, WORLD, requests)), cancel(requests, 0);
    for (flag = 0; !flag;) OK(MPI_Request_get_status(requests[1], &flag, MPI_STATUS_IGNORE));
    cancel(&requests[1], 0);

    for (int len = 1; len < LONG; len *= 3) {
        OK(MPI_Issend(bytes, len, MPI_BYTE, 0, 9, MPI_COMM_SELF, requests));
        OK(MPI_Cancel(requests));
        OK(MPI_Test(requests, &flag, statuses));
        CHECK(flag && was_cancelled(statuses));
    }

    OK(MPI_Isend(bytes, LONG, MPI_BYTE, next_rank(), 10, WORLD, requests));
    MPI_Request stale = requests[0];
    OK(MPI_Request_free(requests));
    FAILS(MPI_Wait(&stale, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    FAILS(MPI_Request_free(requests), MPI_ERR_REQUEST);
    FAILS(MPI_Cancel(requests), MPI_ERR_REQUEST);
    unsigned char *in = malloc(LONG);
    OK(MPI_Recv(in, LONG, MPI_BYTE, previous_rank(), 10, WORLD, MPI_STATUS_IGNORE));
    check_pattern(in, 0, LONG, 0);
    OK(MPI_Barrier(WORLD));
    free(bytes), free(in);
}

/* The standard does not promise it, but programs count on it. */
static void one_probe_sees_what_came_before_a_barrier(void) {
    static char bytes[4096], in[sizeof bytes];
    for (int len = 1, flag; len <= (int)sizeof bytes; len *= 4) {
        for (int tag = 0; tag < N; tag++) OK(MPI_Isend(bytes, len, MPI_BYTE, next_rank(), tag, WORLD, &requests[tag]));
        OK(MPI_Barrier(WORLD));
        OK(MPI_Iprobe(previous_rank(), N - 1, WORLD, &flag, MPI_STATUS_IGNORE));
        CHECK(flag);
        for (int tag = 0; tag < N; tag++) OK(MPI_Recv(in, len, MPI_BYTE, previous_rank(), tag, WORLD, statuses));
        OK(MPI_Waitall(N, requests, statuses));
    }
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    return_errors();
    one_at_a_time();
    none_active();
    errors_go_in_the_statuses();
    cancelling();
    one_probe_sees_what_came_before_a_barrier();
    OK(MPI_Finalize());
}
