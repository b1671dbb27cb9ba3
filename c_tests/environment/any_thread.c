// The calls that are always available are safe from any thread at any level: before, during and after MPI.
// ranks: 1 3
// transports: sm ofi
// settings: LEVEL=1
// settings: LEVEL=2
// unchecked: it makes very many calls
#include "check.h"
#include <pthread.h>
#include <stdatomic.h>

enum { ROUNDS = 1000 };

static void churn(void) {
    MPI_Info info, copy;
    char text[MPI_MAX_ERROR_STRING];
    int found, length;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "key", "value"));
    OK(MPI_Info_dup(info, &copy));
    OK(MPI_Info_free(&info));
    OK(MPI_Info_get_nthkey(copy, 0, text));
    CHECK_STR(text, "key");
    OK(MPI_Info_delete(copy, "key"));
    OK(MPI_Info_get_nkeys(copy, &found));
    CHECK_EQ(found, 0);
    OK(MPI_Info_free(&copy));
    OK(MPI_Error_string(MPI_ERR_COUNT, text, &length));
    CHECK(strstr(text, "MPI_ERR_COUNT"));
}

static atomic_int rounds, is_over;

static void *churn_until_over(void *nothing) {
    for (; !is_over; rounds++) churn();
    return nothing;
}

// Both threads get so many rounds in, while this one also communicates.
static void overlap(MPI_Comm comm) {
    for (int goal = rounds + ROUNDS, round = 0; rounds < goal || round < ROUNDS; round++) {
        churn();
        if (comm != MPI_COMM_NULL) FAILS(MPI_Send(NULL, -1, MPI_INT, 0, 0, comm), MPI_ERR_COUNT);
    }
}

// It comes in for the first time while the main thread is blocked, and nobody wakes that until it is through.
static void *churn_then_tell(void *file) {
    churn();
    CHECK(fclose(fopen(file, "w")) == 0);
    return NULL;
}

int main(void) {
    const int levels[] = {MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED};
    int choice = getenv("LEVEL") ? atoi(getenv("LEVEL")) : 0, provided;
    OK(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided));
    CHECK_EQ(provided, MPI_THREAD_MULTIPLE);
    OK(MPI_T_finalize());

    pthread_t other;
    int starts_early = levels[choice] == MPI_THREAD_SERIALIZED;
    if (starts_early) {
        CHECK(!pthread_create(&other, NULL, churn_until_over, NULL));
        overlap(MPI_COMM_NULL);
    }
    OK(MPI_Init_thread(NULL, NULL, levels[choice], &provided));
    return_errors();
    int rank = rank_in(MPI_COMM_WORLD);
    if (rank == 1) {
        FILE *told;
        while (!(told = fopen("through", "r"))) sched_yield();
        fclose(told);
    }
    pthread_t visitor;
    if (rank == 0) CHECK(!pthread_create(&visitor, NULL, churn_then_tell, "through"));
    OK(MPI_Barrier(MPI_COMM_WORLD));
    if (rank == 0) CHECK(!pthread_join(visitor, NULL));

    if (!starts_early) CHECK(!pthread_create(&other, NULL, churn_until_over, NULL));
    overlap(MPI_COMM_WORLD);
    OK(MPI_Finalize());
    overlap(MPI_COMM_NULL);
    is_over = 1;
    CHECK(!pthread_join(other, NULL));
}
