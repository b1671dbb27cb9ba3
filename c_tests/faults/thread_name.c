// A thread that is named like the library's own may still send, so a rank that waits for it is not deadlocked.
// ranks: 1
// transports: sm
// long: a deadlock takes seconds to be declared
#define _GNU_SOURCE
#include "check.h"
#include <pthread.h>
#include <unistd.h>

static void *send_later(void *nothing) {
    CHECK(!pthread_setname_np(pthread_self(), "starling-serve"));
    sleep(3);
    OK(MPI_Send(&(int){7}, 1, MPI_INT, 0, 0, MPI_COMM_WORLD));
    return nothing;
}

int main(void) {
    int provided, value;
    OK(MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided));
    pthread_t sender;
    CHECK(!pthread_create(&sender, NULL, send_later, NULL));
    OK(MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    CHECK_EQ(value, 7);
    CHECK(!pthread_join(sender, NULL));
    OK(MPI_Finalize());
}
