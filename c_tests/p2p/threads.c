// Threads that send, receive and sleep at once, and wake each other.
// ranks: 1 2 3
#include "pattern.h"
#include <pthread.h>
#include <unistd.h>

enum { THREADS = 4, ROUNDS = 150, LONG = 200000 };

static void *talk(void *argument) {
    int tag = (int)(intptr_t)argument, is_main;
    OK(MPI_Is_thread_main(&is_main));
    CHECK(!is_main);
    unsigned char *out = patterned(LONG, tag), *in = malloc(LONG);
    for (int round = 0; round < ROUNDS; round++) {
        int len = round % 25 ? round : LONG;
        MPI_Request request;
        OK(MPI_Issend(out, len, MPI_BYTE, next_rank(), tag, WORLD, &request));
        OK(MPI_Recv(in, LONG, MPI_BYTE, previous_rank(), tag, WORLD, MPI_STATUS_IGNORE));
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        check_pattern(in, 0, len, tag);
    }
    free(out), free(in);
    return NULL;
}

static void *cancel_later(void *request) {
    usleep(30000);
    OK(MPI_Cancel(request));
    return NULL;
}

int main(void) {
    int provided, flag;
    OK(MPI_Initialized(&flag));
    CHECK(!flag);
    OK(MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided));
    CHECK_EQ(provided, MPI_THREAD_MULTIPLE);
    OK(MPI_Query_thread(&provided)), OK(MPI_Is_thread_main(&flag));
    CHECK(provided == MPI_THREAD_MULTIPLE && flag);

    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++) CHECK(!pthread_create(&threads[i], NULL, talk, (void *)i));
    for (int i = 0; i < THREADS; i++) CHECK(!pthread_join(threads[i], NULL));

    MPI_Request request, copy;
    MPI_Status status;
    OK(MPI_Irecv(NULL, 0, MPI_BYTE, 0, 99, WORLD, &request));
    copy = request;
    CHECK(!pthread_create(threads, NULL, cancel_later, &copy));
    OK(MPI_Wait(&request, &status));
    CHECK(was_cancelled(&status) && !pthread_join(threads[0], NULL));

    OK(MPI_Finalized(&flag));
    CHECK(!flag);
    OK(MPI_Finalize());
    OK(MPI_Finalized(&flag)), OK(MPI_Initialized(&provided));
    CHECK(flag && provided);
}
