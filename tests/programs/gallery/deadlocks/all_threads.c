// Every thread of every rank is blocked.
// ranks: 2
// says: MPI_Ssend in play (all_threads.c:19)
// says: MPI_Recv in listen (all_threads.c:11)
#define THREAD_LEVEL MPI_THREAD_MULTIPLE
#include "../gallery.h"
#include <pthread.h>

static void *listen(void *nothing) {
    int value;
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return nothing;
}

static void play(int rank, int size) {
    (void)size;
    pthread_t thread;
    pthread_create(&thread, NULL, listen, NULL);
    MPI_Ssend(&rank, 1, MPI_INT, 1 - rank, 2, MPI_COMM_WORLD);
}
