/* Forces each path of a one-sided access, and repeats until its counter shows it. The last rank is the origin. */
#include "../../../c_tests/counters.h"
#include "../../../c_tests/rma/flavors.h"
#include <unistd.h>

enum { SHORT = 100, LONG = 50000 };
static int sent[LONG], got[LONG];

static void put_add_and_get(const Window *w, int round) {
    int one = 1, before;
    for (int i = 0; i < LONG; i++) sent[i] = round + i;
    OK(MPI_Put(sent + SHORT, LONG - SHORT, MPI_INT, 0, at(w, 0, SHORT), LONG - SHORT, MPI_INT, w->win));
    for (int i = 0; i < SHORT; i++) OK(MPI_Put(&sent[i], 1, MPI_INT, 0, at(w, 0, i), 1, MPI_INT, w->win));
    OK(MPI_Fetch_and_op(&one, &before, MPI_INT, 0, at(w, 0, LONG), MPI_SUM, w->win));
    OK(MPI_Win_flush(0, w->win));
    for (int i = 0; i < SHORT; i++) OK(MPI_Get(&got[i], 1, MPI_INT, 0, at(w, 0, i), 1, MPI_INT, w->win));
    OK(MPI_Get(got + SHORT, LONG - SHORT, MPI_INT, 0, at(w, 0, SHORT), LONG - SHORT, MPI_INT, w->win));
    OK(MPI_Win_flush(0, w->win));
    CHECK(before == round && !memcmp(sent, got, sizeof sent));
}

/* Under a lock, while the target waits in MPI or stays out of it. */
static void passive(const char *name, int is_target_away) {
    Window w = {.flavor = OVER_MALLOC};
    open_window(&w, (LONG + 2) * sizeof(int));
    while (w.rank == 0 && is_target_away && !__atomic_load_n(&w.own[LONG + 1], __ATOMIC_ACQUIRE)) usleep(1000);
    if (w.rank == w.size - 1) {
        Counter counter = start_counter(name);
        OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w.win));
        for (int round = 0; round < 3 || counted(counter) == 0; round++) put_add_and_get(&w, round);
        OK(MPI_Put(&(int){1}, 1, MPI_INT, 0, at(&w, 0, LONG + 1), 1, MPI_INT, w.win));
        OK(MPI_Win_unlock(0, w.win));
    }
    close_window(&w);
}

/* Accumulates that find their target away become messages, and keep their order when it is back. */
static void late_for_the_fence(void) {
    Window w = {.flavor = OVER_MALLOC};
    int count = 0;
    open_window(&w, 2 * sizeof(int));
    OK(MPI_Win_fence(0, w.win));
    while (w.rank == 0 && unlink("sent") != 0) usleep(1000);
    if (w.rank == w.size - 1) {
        Counter messages = start_counter("rma_messages");
        for (int left = 2000; left > 0; left -= counted(messages) > 0) {
            OK(MPI_Accumulate(&(int){++count}, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_REPLACE, w.win));
            OK(MPI_Accumulate(&(int){1}, 1, MPI_INT, 0, 1, 1, MPI_INT, MPI_SUM, w.win));
            if (left == 1000) fclose(fopen("sent", "w"));
        }
    }
    OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, w.win));
    OK(MPI_Bcast(&count, 1, MPI_INT, w.size - 1, w.comm));
    if (w.rank == 0) CHECK(w.own[0] == count && w.own[1] == count);
    close_window(&w);
}

/* A put that is never flushed arrives once its origin waits for anything. */
static void unflushed(enum Flavor flavor) {
    Window w = {.flavor = flavor};
    open_window(&w, sizeof(int));
    OK(MPI_Win_lock_all(0, w.win));
    if (w.rank == w.size - 1) OK(MPI_Put(&(int){1}, 1, MPI_INT, 0, at(&w, 0, 0), 1, MPI_INT, w.win));
    while (w.rank == 0 && !__atomic_load_n(w.own, __ATOMIC_ACQUIRE)) OK(MPI_Win_sync(w.win));
    OK(MPI_Barrier(w.comm));
    OK(MPI_Win_unlock_all(w.win));
    close_window(&w);
}

/* Words take no lock until a vector has, and stop taking it when no more come. */
static void mapped(void) {
    Window w = {.flavor = ALLOCATED};
    open_window(&w, SHORT * sizeof(int));
    Counter atomics = start_counter("rma_atomic_instructions"), locked = start_counter("rma_locked_updates");
    OK(MPI_Win_lock_all(0, w.win));
    for (int vectors = 0; vectors < 2; vectors++) {
        if (vectors) OK(MPI_Accumulate(sent, SHORT, MPI_INT, w.next, 0, SHORT, MPI_INT, MPI_SUM, w.win));
        for (int i = 0; i < 1000; i++) OK(MPI_Fetch_and_op(sent, got, MPI_INT, w.next, 0, MPI_SUM, w.win));
        CHECK_EQ(counted(atomics) + counted(locked), 1000 + 1001 * vectors);
        CHECK(vectors ? counted(locked) > 1 && counted(atomics) > 1500 : counted(locked) == 0);
    }
    OK(MPI_Win_unlock_all(w.win));
    close_window(&w);
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    passive("rma_delegated_batches", 0);
    passive("rma_attached_accesses", 1);
    late_for_the_fence();
    unflushed(OVER_MALLOC);
    unflushed(DYNAMIC);
    mapped();
    OK(MPI_Finalize());
}
