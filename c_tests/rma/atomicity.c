// Accumulates on single words and on vectors, which take different paths, lose nothing of each other's.
// ranks: 2 3
// transports: sm mixed
#include "flavors.h"

enum { INTS = 64, ROUNDS = 12, WORDS = 150 };

/* Runs of words are long enough to go back to atomic instructions, which the next vector has to wait out. */
static void words_and_vectors(const Window *w) {
    int ones[INTS], seen[INTS], one = 1, ticket;
    for (int i = 0; i < INTS; i++) ones[i] = 1;
    OK(MPI_Win_lock_all(0, w->win));
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < WORDS; i++) {
            if (i % 2) OK(MPI_Accumulate(&one, 1, MPI_INT, 0, at(w, 0, 0), 1, MPI_INT, MPI_SUM, w->win));
            else OK(MPI_Accumulate(ones, 2, MPI_INT, 0, at(w, 0, 0), 2, MPI_INT, MPI_SUM, w->win));
        }
        OK(MPI_Get_accumulate(ones, INTS, MPI_INT, seen, INTS, MPI_INT, 0, at(w, 0, 0), INTS, MPI_INT, MPI_SUM, w->win));
        OK(MPI_Fetch_and_op(&one, &ticket, MPI_INT, 0, at(w, 0, INTS - 1), MPI_SUM, w->win));
        OK(MPI_Win_flush(0, w->win));
        CHECK(seen[2] == seen[INTS - 2] && ticket > seen[INTS - 1] && seen[0] >= (round + 1) * WORDS);
    }
    OK(MPI_Win_unlock_all(w->win));
    OK(MPI_Barrier(w->comm));
    int vectors = ROUNDS * w->size;
    if (w->rank != 0) return;
    CHECK(w->own[0] == vectors * (WORDS + 1) && w->own[1] == vectors * (WORDS / 2 + 1));
    CHECK(w->own[2] == vectors && w->own[INTS - 1] == 2 * vectors);
}

/* A carry must stay in its element, and a word may lie at any address. */
static void each_kind_of_word(const Window *w) {
    unsigned short halves[2] = {0xffff, 1}, got[2];
    double half = 0.5, sum;
    float rank = (float)w->rank, most;
    OK(MPI_Win_fence(0, w->win));
    OK(MPI_Accumulate(halves, 2, MPI_UNSIGNED_SHORT, 0, at(w, 0, 0), 2, MPI_UNSIGNED_SHORT, MPI_SUM, w->win));
    OK(MPI_Accumulate(&rank, 1, MPI_FLOAT, 0, at(w, 0, 1), 1, MPI_FLOAT, MPI_MAX, w->win));
    for (int i = 2; i <= 5; i += 3) OK(MPI_Accumulate(&half, 1, MPI_DOUBLE, 0, at(w, 0, i), 1, MPI_DOUBLE, MPI_SUM, w->win));
    OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, w->win));
    if (w->rank != 0) return;
    memcpy(got, &w->own[0], sizeof got), memcpy(&most, &w->own[1], sizeof most);
    CHECK(got[0] == 0x10000 - w->size && got[1] == w->size && most == w->size - 1);
    for (int i = 2; i <= 5; i += 3) CHECK(memcpy(&sum, &w->own[i], sizeof sum) && sum == 0.5 * w->size);
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    on_every_flavor(words_and_vectors, INTS);
    on_every_flavor(each_kind_of_word, 8);
    OK(MPI_Finalize());
}
