// An operation costs about the same however many are pending. Only CPU time counts, and only its growth.
// ranks: 2
// transports: sm tcp
// long: it makes very many calls
// unchecked: it makes very many calls
#include "check.h"
#include <time.h>

enum { LONGS = 512, FEW = 4000, MANY = 10 * FEW };
static long own[LONGS], ones[LONGS], results[MANY];
static MPI_Request requests[MANY];
static MPI_Aint theirs;
static MPI_Win win;
static int other;

static void accumulates(int count) {
    OK(MPI_Win_fence(0, win));
    for (int i = 0; i < count; i++) OK(MPI_Accumulate(ones, LONGS, MPI_LONG, other, theirs, LONGS, MPI_LONG, MPI_SUM, win));
    OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
}

static void gets_with_requests(int count) {
    OK(MPI_Win_lock_all(0, win));
    for (int i = 0; i < count; i++) OK(MPI_Rget(&results[i], 1, MPI_LONG, other, theirs, 1, MPI_LONG, win, &requests[i]));
    OK(MPI_Waitall(count, requests, MPI_STATUSES_IGNORE));
    for (int i = 0; i < count; i++) CHECK_EQ(results[i], own[0]);
    OK(MPI_Win_unlock_all(win));
}

static double cost_of_each(void (*operations)(int), int count) {
    OK(MPI_Barrier(MPI_COMM_WORLD));
    clock_t start = clock();
    operations(count);
    double each = (double)(clock() - start) / count;
    OK(MPI_Allreduce(MPI_IN_PLACE, &each, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD));
    return each;
}

static void check_growth(void (*operations)(int), const char *name) {
    for (int attempt = 1;; attempt++) {
        double few = cost_of_each(operations, FEW), many = cost_of_each(operations, MANY);
        if (many < 4 * few) return;
        if (attempt == 8) FAIL("%s cost %.1f us among %d, and %.1f us among %d", name, few, FEW, many, MANY);
    }
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    other = 1 - rank_in(MPI_COMM_WORLD);
    for (int i = 0; i < LONGS; i++) ones[i] = 1;
    OK(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    OK(MPI_Win_attach(win, own, sizeof own));
    OK(MPI_Get_address(own, &theirs));
    OK(MPI_Sendrecv_replace(&theirs, 1, MPI_AINT, other, 0, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    check_growth(accumulates, "an accumulate");
    CHECK(own[0] > 0 && own[0] % (FEW + MANY) == 0 && own[LONGS - 1] == own[0]);
    check_growth(gets_with_requests, "a get");
    OK(MPI_Win_free(&win));
    OK(MPI_Finalize());
}
