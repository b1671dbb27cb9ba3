// No lock is starved by others that keep coming, and giving way to a waiter deadlocks nobody.
// ranks: 5
#include "flavors.h"
#include <unistd.h>

enum { HOLD_MICROSECONDS = 3000, TAG = 1 };

static void raise_flag(const Window *w, int rank) {
    static const int one = 1;
    OK(MPI_Accumulate(&one, 1, MPI_INT, rank, at(w, rank, 0), 1, MPI_INT, MPI_REPLACE, w->win));
}

/* Holds a lock for a while, again and again, until the flag is up. */
static void poll_flag(const Window *w, int kind, int rank) {
    for (int flag = 0; !flag;) {
        OK(MPI_Win_lock(kind, rank, 0, w->win));
        OK(MPI_Fetch_and_op(NULL, &flag, MPI_INT, rank, at(w, rank, 0), MPI_NO_OP, w->win));
        OK(MPI_Win_flush(rank, w->win));
        usleep(HOLD_MICROSECONDS + 500 * w->rank);
        OK(MPI_Win_unlock(rank, w->win));
    }
}

static void writer_among_readers(const Window *w) {
    if (w->rank < w->size - 1) return poll_flag(w, MPI_LOCK_SHARED, 0);
    usleep(2 * HOLD_MICROSECONDS);
    OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w->win));
    raise_flag(w, 0);
    OK(MPI_Win_unlock(0, w->win));
}

/* The locks are hardly ever free at the same time. */
static void lock_all_among_writers(const Window *w) {
    if (w->rank > 0) return poll_flag(w, MPI_LOCK_EXCLUSIVE, w->rank);
    usleep(2 * HOLD_MICROSECONDS);
    OK(MPI_Win_lock_all(0, w->win));
    for (int rank = 1; rank < w->size; rank++) raise_flag(w, rank);
    OK(MPI_Win_unlock_all(w->win));
}

/* Rank 0 keeps its shared lock until the readers that come after the writer have had theirs, many times. */
static void holder_awaits_readers(const Window *w) {
    int flag, writer = 1;
    if (w->size < 3) return;
    if (w->rank == 0) OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w->win));
    OK(MPI_Barrier(w->comm));
    if (w->rank == 0) {
        for (int i = 2; i < w->size; i++) OK(MPI_Recv(NULL, 0, MPI_INT, i, TAG, w->comm, MPI_STATUS_IGNORE));
        OK(MPI_Win_unlock(0, w->win));
    } else if (w->rank == writer) {
        OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w->win));
        raise_flag(w, 0);
        OK(MPI_Win_unlock(0, w->win));
    } else {
        usleep(3 * HOLD_MICROSECONDS);
        for (int round = 0; round < 10; round++) {
            OK(round % 2 ? MPI_Win_lock_all(0, w->win) : MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w->win));
            OK(MPI_Get(&flag, 1, MPI_INT, 0, at(w, 0, 0), 1, MPI_INT, w->win));
            OK(round % 2 ? MPI_Win_unlock_all(w->win) : MPI_Win_unlock(0, w->win));
            CHECK_EQ(flag, 0);
        }
        OK(MPI_Send(NULL, 0, MPI_INT, 0, TAG, w->comm));
    }
}

/* Rank 1 holds a lock that `MPI_Win_lock_all` waits for, and takes a second. */
static void holder_takes_another(const Window *w) {
    if (w->size < 3) return;
    if (w->rank == 1) OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, w->win));
    OK(MPI_Barrier(w->comm));
    if (w->rank == 0) {
        int flag;
        OK(MPI_Win_lock_all(0, w->win));
        OK(MPI_Get(&flag, 1, MPI_INT, 1, at(w, 1, 0), 1, MPI_INT, w->win));
        OK(MPI_Win_unlock_all(w->win));
        CHECK_EQ(flag, 1);
    } else if (w->rank == 1) {
        usleep(3 * HOLD_MICROSECONDS);
        OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, w->size - 1, 0, w->win));
        raise_flag(w, 1);
        OK(MPI_Win_unlock(w->size - 1, w->win));
        OK(MPI_Win_unlock(1, w->win));
    }
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    on_every_flavor(writer_among_readers, 1);
    on_every_flavor(lock_all_among_writers, 1);
    on_every_flavor(holder_awaits_readers, 1);
    on_every_flavor(holder_takes_another, 1);
    OK(MPI_Finalize());
}
