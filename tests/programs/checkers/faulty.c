// Has the fault that its argument names, which a checker must still find.
#include "check.h"
#include <pthread.h>
#include <stdatomic.h>

static int counter;
static atomic_int has_counted;

static void *count(void *unused) {
    counter++;
    atomic_store_explicit(&has_counted, 1, memory_order_relaxed);
    return unused;
}

int main(int argc, char **argv) {
    int provided;
    OK(MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided));
    if (!strcmp(argv[1], "race")) {
        pthread_t thread;
        CHECK_EQ(pthread_create(&thread, NULL, count, NULL), 0);
        while (!atomic_load_explicit(&has_counted, memory_order_relaxed)) {}
        counter++;
        CHECK_EQ(pthread_join(thread, NULL), 0);
    } else if (!strcmp(argv[1], "leak")) {
        for (int turn = 0; turn < 10; turn++) CHECK(malloc(100));
    } else {
        char out = 1, *in = malloc(2);
        OK(MPI_Sendrecv(&out, 1, MPI_BYTE, 0, 0, in, 2, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE));
        if (in[1]) puts("the byte past the message is set");
        free(in);
    }
    OK(MPI_Finalize());
}
