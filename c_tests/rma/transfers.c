// Put, get and accumulate: short and long, with gaps on either side.
// ranks: 1 3
#include "flavors.h"

enum { LONG = 300000, STRIDED = 1500, MANY = 3000 };
static int sent[LONG], got[LONG];

static void fill(int rank, int count) {
    for (int i = 0; i < count; i++) sent[i] = 7 * i + rank, got[i] = -1;
}

static void contiguous(const Window *w) {
    int counts[] = {0, 1, 512, 513, LONG};
    for (int c = 0; c < LENGTH(counts); c++) {
        int count = counts[c];
        MPI_Aint disp = at(w, w->next, 1);
        fill(w->rank, count);
        OK(MPI_Win_fence(MPI_MODE_NOPRECEDE, w->win));
        OK(MPI_Put(sent, count, MPI_INT, w->next, disp, count, MPI_INT, w->win));
        OK(MPI_Put(sent, count, MPI_INT, MPI_PROC_NULL, disp, count, MPI_INT, w->win));
        OK(MPI_Win_fence(0, w->win));
        OK(MPI_Accumulate(sent, count, MPI_INT, w->next, disp, count, MPI_INT, MPI_SUM, w->win));
        OK(MPI_Win_fence(0, w->win));
        OK(MPI_Get(got, count, MPI_INT, w->next, disp, count, MPI_INT, w->win));
        OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, w->win));
        for (int i = 0; i < count; i++) CHECK(got[i] == 2 * sent[i] && w->own[1 + i] == 2 * (7 * i + w->previous));
        CHECK(w->own[0] == 0 && w->own[1 + count] == 0);
    }
}

/* The first of an epoch may take another path than the rest. */
static void one_by_one(const Window *w) {
    for (int count = 1; count <= 8; count++) {
        fill(w->rank + count, count);
        OK(MPI_Win_fence(0, w->win));
        for (int i = 0; i < count; i++) OK(MPI_Put(&sent[i], 1, MPI_INT, w->next, at(w, w->next, i), 1, MPI_INT, w->win));
        OK(MPI_Win_fence(0, w->win));
        for (int i = 0; i < count; i++) OK(MPI_Get(&got[i], 1, MPI_INT, w->next, at(w, w->next, i), 1, MPI_INT, w->win));
        OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, w->win));
        for (int i = 0; i < count; i++) CHECK(got[i] == sent[i] && w->own[i] == 7 * i + w->previous + count);
    }
}

/* Thousands of short accesses share messages and answers, and now and then a long one comes between them. */
static void add_and_fetch_in_turns(const Window *w, MPI_Datatype every_other) {
    static int one = 1;
    for (int i = 0; i < MANY; i++) {
        OK(MPI_Accumulate(&one, 1, MPI_INT, w->next, at(w, w->next, 0), 1, MPI_INT, MPI_SUM, w->win));
        OK(MPI_Fetch_and_op(&one, &got[4 * i], MPI_INT, w->next, at(w, w->next, 0), MPI_SUM, w->win));
        /* It has room for three, and gets two. */
        OK(MPI_Get(&got[4 * i + 1], 1, every_other, w->next, at(w, w->next, 1 + i), 2, MPI_INT, w->win));
        if (i % 1000 != 500) continue;
        int *all = &got[(5 + i / 1000) * MANY];
        OK(MPI_Get_accumulate(sent, MANY, MPI_INT, all, MANY, MPI_INT, w->next, at(w, w->next, MANY + 2), MANY, MPI_INT,
                              MPI_SUM, w->win));
    }
}

static void many_in_an_epoch(const Window *w) {
    MPI_Datatype every_other;
    MPI_Group all;
    OK(MPI_Type_create_indexed_block(3, 1, (int[]){0, 2, 8 * MANY}, MPI_INT, &every_other));
    OK(MPI_Type_commit(&every_other));
    OK(MPI_Win_get_group(w->win, &all));
    for (int is_fenced = 0; is_fenced < 2; is_fenced++) {
        fill(w->rank, LONG);
        for (int i = 0; i < 2 * MANY + 2; i++) w->own[i] = i < MANY + 2 ? i * (w->rank + 1) : 0;
        OK(is_fenced ? MPI_Win_fence(0, w->win) : MPI_Win_post(all, 0, w->win));
        if (!is_fenced) OK(MPI_Win_start(all, 0, w->win));
        add_and_fetch_in_turns(w, every_other);
        OK(is_fenced ? MPI_Win_fence(MPI_MODE_NOSUCCEED, w->win) : MPI_Win_complete(w->win));
        for (int i = 0; i < MANY; i++) {
            int expected[] = {2 * i + 1, (i + 1) * (w->next + 1), -1, (i + 2) * (w->next + 1)};
            CHECK(!memcmp(&got[4 * i], expected, sizeof expected) && got[8 * MANY + 4 * i + 1] == -1);
            for (int turn = 0; turn < MANY / 1000; turn++) CHECK_EQ(got[(5 + turn) * MANY + i], turn * sent[i]);
        }
        if (!is_fenced) OK(MPI_Win_wait(w->win));
        CHECK_EQ(w->own[0], 2 * MANY);
    }
    OK(MPI_Group_free(&all));
    OK(MPI_Type_free(&every_other));
}

static MPI_Datatype strided(int stride) {
    MPI_Datatype type;
    OK(MPI_Type_vector(STRIDED, 1, stride, MPI_INT, &type));
    OK(MPI_Type_commit(&type));
    return type;
}

/* Every second of the origin's goes to every third of the target's, backwards. */
static void with_gaps(const Window *w) {
    MPI_Datatype origin = strided(2), target = strided(-3), result = strided(4);
    MPI_Aint last = at(w, w->next, 3 * (STRIDED - 1));
    int *fetched = got + 2 * STRIDED;
    fill(w->rank, 6 * STRIDED);
    OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, w->next, 0, w->win));
    OK(MPI_Put(sent, 1, origin, w->next, last, 1, target, w->win));
    OK(MPI_Win_flush(w->next, w->win));
    OK(MPI_Get_accumulate(sent, 1, origin, fetched, 1, result, w->next, last, 1, target, MPI_SUM, w->win));
    OK(MPI_Win_flush(w->next, w->win));
    OK(MPI_Get(got, 1, origin, w->next, last, 1, target, w->win));
    OK(MPI_Type_free(&origin));
    OK(MPI_Type_free(&target));
    OK(MPI_Type_free(&result));
    OK(MPI_Win_unlock(w->next, w->win));
    OK(MPI_Barrier(w->comm));
    for (int i = 0; i < STRIDED; i++) {
        int *own = &w->own[3 * (STRIDED - 1 - i)];
        CHECK(fetched[4 * i] == sent[2 * i] && fetched[4 * i + 1] == -1);
        CHECK(got[2 * i] == 2 * sent[2 * i] && got[2 * i + 1] == -1);
        CHECK(own[0] == 2 * (14 * i + w->previous) && own[1] == 0 && own[2] == 0);
    }
}

static void sum_of_bytes(const Window *w) {
    unsigned char byte = 200;
    OK(MPI_Win_fence(0, w->win));
    OK(MPI_Accumulate(&byte, 1, MPI_BYTE, 0, at(w, 0, 0), 1, MPI_BYTE, MPI_SUM, w->win));
    OK(MPI_Win_fence(0, w->win));
    if (w->rank == 0) CHECK_EQ(*(unsigned char *)w->own, 200 * w->size % 256);
}

static void pairs(const Window *w) {
    struct { double value; int rank; } mine[2] = {{1 + w->rank, w->rank}, {w->size - w->rank, w->rank}}, best[2];
    OK(MPI_Win_fence(0, w->win));
    OK(MPI_Accumulate(mine, 2, MPI_DOUBLE_INT, 0, at(w, 0, 0), 2, MPI_DOUBLE_INT, MPI_MAXLOC, w->win));
    OK(MPI_Win_fence(0, w->win));
    OK(MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, best, 2, MPI_DOUBLE_INT, 0, at(w, 0, 0), 2, MPI_DOUBLE_INT,
                          MPI_NO_OP, w->win));
    OK(MPI_Win_fence(0, w->win));
    CHECK(best[0].value == w->size && best[0].rank == w->size - 1 && best[1].value == w->size && best[1].rank == 0);
}

/* A short accumulate must not overtake a long one. */
static void ordered(const Window *w) {
    int one = 1, last;
    MPI_Aint disp = at(w, w->next, LONG - 1);
    fill(w->rank, LONG);
    OK(MPI_Win_lock_all(0, w->win));
    OK(MPI_Accumulate(sent, LONG, MPI_INT, w->next, at(w, w->next, 0), LONG, MPI_INT, MPI_REPLACE, w->win));
    OK(MPI_Accumulate(&one, 1, MPI_INT, w->next, disp, 1, MPI_INT, MPI_SUM, w->win));
    OK(MPI_Fetch_and_op(NULL, &last, MPI_INT, w->next, disp, MPI_NO_OP, w->win));
    OK(MPI_Win_flush_local_all(w->win));
    CHECK_EQ(last, sent[LONG - 1] + 1);
    OK(MPI_Win_unlock_all(w->win));
}

#define AWAIT(call) (OK(call), OK(MPI_Wait(&request, MPI_STATUS_IGNORE)))

/* Adds `sent` three times over, in the plain or the large-count forms. */
#define BY_REQUESTS(c)                                                                                             \
    AWAIT(MPI_Rput##c(sent, n, MPI_INT, to, disp, n, MPI_INT, w->win, &request));                                  \
    OK(MPI_Win_flush_all(w->win));                                                                                 \
    AWAIT(MPI_Raccumulate##c(sent, n, MPI_INT, to, disp, n, MPI_INT, MPI_SUM, w->win, &request));                  \
    AWAIT(MPI_Rget_accumulate##c(sent, n, MPI_INT, got, n, MPI_INT, to, disp, n, MPI_INT, MPI_SUM, w->win, &request)); \
    CHECK_EQ(got[n - 1], 2 * sent[n - 1]);                                                                         \
    OK(MPI_Win_flush_all(w->win));                                                                                 \
    AWAIT(MPI_Rget##c(got, n, MPI_INT, to, disp, n, MPI_INT, w->win, &request));                                   \
    CHECK_EQ(got[n - 1], 3 * sent[n - 1])

static void by_requests(const Window *w) {
    int n = STRIDED, to = w->next;
    MPI_Aint disp = at(w, to, 0);
    MPI_Request request;
    fill(w->rank, n);
    OK(MPI_Win_lock_all(MPI_MODE_NOCHECK, w->win));
    BY_REQUESTS();
    AWAIT(MPI_Rget(got, n, MPI_INT, MPI_PROC_NULL, disp, n, MPI_INT, w->win, &request));
#if MPI_VERSION >= 4
    BY_REQUESTS(_c);
    OK(MPI_Put_c(sent, n, MPI_INT, to, disp, n, MPI_INT, w->win));
    OK(MPI_Win_flush(to, w->win));
    OK(MPI_Accumulate_c(sent, n, MPI_INT, to, disp, n, MPI_INT, MPI_SUM, w->win));
    OK(MPI_Get_accumulate_c(sent, n, MPI_INT, got, n, MPI_INT, to, disp, n, MPI_INT, MPI_BXOR, w->win));
    OK(MPI_Win_flush(to, w->win));
    OK(MPI_Get_c(got + n, n, MPI_INT, to, disp, n, MPI_INT, w->win));
    OK(MPI_Win_flush_local(to, w->win));
    CHECK(got[9] == 2 * sent[9] && got[n + 9] == (got[9] ^ sent[9]));
#endif
    OK(MPI_Win_unlock_all(w->win));

    /* The standard has requests only for passive targets, but a program that uses them between fences must not hang. */
    OK(MPI_Win_fence(0, w->win));
    AWAIT(MPI_Rget(got, 1, MPI_INT, to, disp, 1, MPI_INT, w->win, &request));
    OK(MPI_Win_fence(0, w->win));
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    on_every_flavor(contiguous, LONG + 2);
    on_every_flavor(one_by_one, 8);
    on_every_flavor(many_in_an_epoch, 2 * MANY + 2);
    on_every_flavor(with_gaps, 3 * STRIDED);
    on_every_flavor(sum_of_bytes, 1);
    on_every_flavor(pairs, 8);
    on_every_flavor(ordered, LONG);
    on_every_flavor(by_requests, STRIDED);
    OK(MPI_Finalize());
}
