// What a rank has started finishes while that rank stays out of MPI. It comes back only when its peer says so, by a file.
// ranks: 2 3
#include "check.h"
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
enum { SHORTS = 6, LONG = 3 << 20 };
enum { FIRST_MESSAGE, SHORT_SENDS, LONG_SEND, SEND_WITH_GAPS, BUFFERED_SEND, LONG_RECEIVE, ALLREDUCE, BARRIER, KINDS };
static unsigned char data[LONG], attached[LONG + MPI_BSEND_OVERHEAD];
static pthread_t main_thread;

static int start(int kind, int rank, MPI_Datatype every_other, MPI_Request *requests) {
    int count = kind == SHORT_SENDS ? SHORTS : 1, bytes = kind <= SHORT_SENDS ? 4 : LONG;
    int is_sender = rank == (kind == LONG_RECEIVE);
    memset(data, is_sender ? kind + 1 : 0, LONG);
    if (kind == ALLREDUCE) OK(MPI_Iallreduce(MPI_IN_PLACE, data, LONG, MPI_UNSIGNED_CHAR, MPI_MAX, WORLD, requests));
    if (kind == BARRIER) OK(MPI_Ibarrier(WORLD, requests));
    if (kind >= ALLREDUCE) return 1;
    if (rank > 1) return 0;
    for (int i = 0; i < count; i++) {
        if (!is_sender) OK(MPI_Irecv(data + 4 * i, bytes, MPI_BYTE, !rank, i, WORLD, &requests[i]));
        else if (kind == SEND_WITH_GAPS) OK(MPI_Isend(data, 1, every_other, !rank, i, WORLD, &requests[i]));
        else if (kind == BUFFERED_SEND) OK(MPI_Ibsend(data, bytes, MPI_BYTE, !rank, i, WORLD, &requests[i]));
        else OK(MPI_Isend(data, bytes, MPI_BYTE, !rank, i, WORLD, &requests[i]));
    }
    return count;
}

static void add_on_main_thread(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)type;
    CHECK(pthread_equal(pthread_self(), main_thread));
    for (int i = 0; i < *count; i++) ((int *)inout)[i] += ((int *)in)[i];
}

static void user_operations_wait_for_the_program(int rank) {
    int sum = 1;
    MPI_Op op;
    MPI_Request request;
    OK(MPI_Op_create(add_on_main_thread, 1, &op));
    if (rank > 0) usleep(20000);
    OK(MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, WORLD, &request));
    if (rank == 0) usleep(150000);
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_EQ(sum, size_of(WORLD));
    OK(MPI_Op_free(&op));
}

int main(void) {
    MPI_Datatype every_other;
    MPI_Request requests[SHORTS];
    MPI_Status statuses[SHORTS];
    main_thread = pthread_self();
    OK(MPI_Init(NULL, NULL));
    int rank = rank_in(WORLD);
    OK(MPI_Type_vector(LONG / 128, 64, 128, MPI_BYTE, &every_other));
    OK(MPI_Type_commit(&every_other));
    OK(MPI_Buffer_attach(attached, sizeof attached));
    for (int kind = 0; kind < KINDS; kind++) {
        /* By then rank 0 has left. */
        if (rank == 1) usleep(20000);
        int count = start(kind, rank, every_other, requests);
        while (rank == 0 && unlink("finished") != 0) usleep(1000);
        OK(MPI_Waitall(count, requests, statuses));
        if (rank == 1) close(creat("finished", 0600));
        if (rank < 2 && kind != BARRIER) CHECK_EQ(data[3], kind + 1);
        OK(MPI_Barrier(WORLD));
    }
    user_operations_wait_for_the_program(rank);
    OK(MPI_Buffer_detach(&(void *){0}, &(int){0}));
    OK(MPI_Type_free(&every_other));
    return MPI_Finalize();
}
