// Threads make communicators at once: from parents of their own, and from one parent under different tags.
// ranks: 3
#include "works.h"
#include <pthread.h>

enum { THREADS = 3, ROUNDS = 4 };
static MPI_Comm parents[THREADS];
static int rank, size;

static void *construct(void *argument) {
    int thread = (MPI_Comm *)argument - parents;
    MPI_Group reversed = every(MPI_COMM_WORLD, size - 1, 0, -1);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Comm made, copy;
        OK(MPI_Comm_split(parents[thread], 0, -rank, &made));
        OK(MPI_Comm_dup(made, &copy));
        check_and_free(&made, size - 1 - rank, size);
        check_and_free(&copy, size - 1 - rank, size);
        OK(MPI_Comm_create_group(MPI_COMM_WORLD, reversed, thread, &made));
        check_and_free(&made, size - 1 - rank, size);
    }
    OK(MPI_Group_free(&reversed));
    return NULL;
}

int main(void) {
    int provided;
    pthread_t threads[THREADS];
    OK(MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided));
    CHECK_EQ(provided, MPI_THREAD_MULTIPLE);
    rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    for (int i = 0; i < THREADS; i++) OK(MPI_Comm_dup(MPI_COMM_WORLD, &parents[i]));
    for (int i = 0; i < THREADS; i++) OK(pthread_create(&threads[i], NULL, construct, &parents[i]));
    for (int i = 0; i < THREADS; i++) OK(pthread_join(threads[i], NULL));
    for (int i = 0; i < THREADS; i++) OK(MPI_Comm_free(&parents[i]));
    OK(MPI_Finalize());
}
