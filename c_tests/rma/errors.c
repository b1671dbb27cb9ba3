// Wrong accesses and wrong synchronization are refused, and leave the window usable.
// ranks: 2 3
#include "flavors.h"

enum { INTS = 4 };
static int data[1000];

static int put(const Window *w, int rank, int index, int count) {
    return MPI_Put(data, count, MPI_INT, rank, at(w, rank % w->size, index), count, MPI_INT, w->win);
}

static int add(const Window *w, int rank, int index, int count) {
    return MPI_Accumulate(data, count, MPI_INT, rank, at(w, rank % w->size, index), count, MPI_INT, MPI_SUM, w->win);
}

static int fetch(const Window *w, int rank, int index, int count) {
    return MPI_Fetch_and_op(NULL, data, MPI_INT, rank, at(w, rank % w->size, index + count - 1), MPI_NO_OP, w->win);
}

static int (*const ACCESSES[])(const Window *w, int rank, int index, int count) = {put, add, fetch};

static void all_fail_with(int class, const Window *w, int rank, int index) {
    for (int i = 0; i < LENGTH(ACCESSES); i++) FAILS(ACCESSES[i](w, rank, index, 1), class);
}

/* The target of a dynamic window is the one who knows, so there the flush tells. */
static int flushed(const Window *w, int code) {
    return code != MPI_SUCCESS ? code : MPI_Win_flush_all(w->win);
}

static void accesses(const Window *w) {
    int to = w->next;
    MPI_Aint disp = at(w, to, 0);
    OK(MPI_Win_lock_all(0, w->win));
    for (int i = 0; i < LENGTH(ACCESSES); i++) {
        FAILS(flushed(w, ACCESSES[i](w, to, INTS, 1)), MPI_ERR_RMA_RANGE);
        FAILS(flushed(w, ACCESSES[i](w, to, 0, LENGTH(data))), MPI_ERR_RMA_RANGE);
        FAILS(flushed(w, ACCESSES[i](w, w->rank, 1, INTS)), MPI_ERR_RMA_RANGE);
        OK(flushed(w, ACCESSES[i](w, to, INTS - 1, 1)));
    }
    FAILS(flushed(w, MPI_Get(data, 5, MPI_INT, to, disp, 5, MPI_INT, w->win)), MPI_ERR_RMA_RANGE);
    if (w->flavor != DYNAMIC) all_fail_with(MPI_ERR_DISP, w, to, -1);
    all_fail_with(MPI_ERR_RANK, w, w->size, 0);
    FAILS(put(w, to, 0, -1), MPI_ERR_COUNT);
    FAILS(MPI_Put(data, 2, MPI_INT, to, disp, 1, MPI_INT, w->win), MPI_ERR_TRUNCATE);
    FAILS(MPI_Accumulate(data, 2, MPI_INT, to, disp, 1, MPI_INT, MPI_SUM, w->win), MPI_ERR_TRUNCATE);
    FAILS(MPI_Accumulate(data, 1, MPI_INT, to, disp, 1, MPI_INT, MPI_OP_NULL, w->win), MPI_ERR_OP);
    FAILS(MPI_Accumulate(data, 1, MPI_INT, to, disp, 1, MPI_INT, MPI_NO_OP, w->win), MPI_ERR_OP);
    FAILS(MPI_Accumulate(data, 1, MPI_FLOAT, to, disp, 1, MPI_FLOAT, MPI_BXOR, w->win), MPI_ERR_OP);
    FAILS(MPI_Accumulate(data, 1, MPI_FLOAT, to, disp, 1, MPI_INT, MPI_SUM, w->win), MPI_ERR_TYPE);
    FAILS(MPI_Compare_and_swap(data, data + 1, data + 2, MPI_FLOAT, to, disp, w->win), MPI_ERR_TYPE);
    OK(MPI_Win_unlock_all(w->win));

    FAILS(MPI_Win_attach(w->win, w->own + 1, 4), w->flavor == DYNAMIC ? MPI_ERR_RMA_ATTACH : MPI_ERR_RMA_FLAVOR);
    FAILS(MPI_Win_detach(w->win, w->own + 1), w->flavor == DYNAMIC ? MPI_ERR_BASE : MPI_ERR_RMA_FLAVOR);
}

static void epochs(const Window *w) {
    MPI_Win win = w->win;
    all_fail_with(MPI_ERR_RMA_SYNC, w, 0, 0);
    FAILS(MPI_Win_unlock(0, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_flush(0, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_lock(-1, 0, 0, win), MPI_ERR_LOCKTYPE);
    FAILS(MPI_Win_fence(MPI_MODE_NOCHECK << 10, win), MPI_ERR_ASSERT);

    OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win));
    FAILS(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_start(MPI_GROUP_EMPTY, 0, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
    if (w->size > 1) all_fail_with(MPI_ERR_RMA_SYNC, w, 1, 0);
    OK(MPI_Win_unlock(0, win));

    OK(MPI_Win_post(MPI_GROUP_EMPTY, 0, win));
    FAILS(MPI_Win_post(MPI_GROUP_EMPTY, 0, win), MPI_ERR_RMA_SYNC);
    OK(MPI_Win_start(MPI_GROUP_EMPTY, 0, win));
    all_fail_with(MPI_ERR_RMA_SYNC, w, 0, 0);
    FAILS(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), MPI_ERR_RMA_SYNC);
    OK(MPI_Win_complete(win));
    OK(MPI_Win_wait(win));

    OK(MPI_Win_fence(0, win));
    OK(put(w, w->next, 0, 1));
    FAILS(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
    OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
    all_fail_with(MPI_ERR_RMA_SYNC, w, 0, 0);
}

/* Nobody waits for the rank that is at fault. */
static void one_rank_fails(const Window *w) {
    MPI_Win win = w->win;
    int is_bad = w->rank == w->size - 1;
    FAILS(MPI_Win_fence(is_bad ? -1 : 0, win), is_bad ? MPI_ERR_ASSERT : MPI_SUCCESS);
    if (is_bad) OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win));
    FAILS(MPI_Win_fence(0, win), is_bad ? MPI_ERR_RMA_SYNC : MPI_SUCCESS);
    FAILS(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
    if (is_bad) OK(MPI_Win_unlock(0, win));

    void *base;
    FAILS(MPI_Win_create(data, is_bad ? -1 : 4, 1, MPI_INFO_NULL, w->comm, &win), MPI_ERR_SIZE);
    FAILS(MPI_Win_allocate(4, !is_bad, MPI_INFO_NULL, w->comm, &base, &win), MPI_ERR_DISP);
    FAILS(MPI_Win_allocate_shared(4, 1, MPI_INFO_NULL, w->comm, is_bad ? NULL : &base, &win), MPI_ERR_ARG);
    FAILS(MPI_Win_create_dynamic(MPI_INFO_NULL, w->comm, is_bad ? NULL : &win), MPI_ERR_ARG);
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    return_errors();
    on_every_flavor(accesses, INTS);
    on_every_flavor(epochs, INTS);
    on_every_flavor(one_rank_fails, INTS);

    MPI_Win win;
    void *base;
    MPI_Aint too_much = (MPI_Aint)1 << 60;
    FAILS(MPI_Win_create(data, -1, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_SIZE);
    FAILS(MPI_Win_create(data, 4, 0, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_DISP);
    FAILS(MPI_Win_allocate(rank_in(MPI_COMM_WORLD) * too_much, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win), MPI_ERR_NO_MEM);
    if (getenv("STARLING_RANKS_PER_HOST"))
        FAILS(MPI_Win_allocate_shared(4, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win), MPI_ERR_RMA_SHARED);
    FAILS(MPI_Win_fence(0, MPI_WIN_NULL), MPI_ERR_WIN);
    FAILS(MPI_Alloc_mem(too_much, MPI_INFO_NULL, &base), MPI_ERR_NO_MEM);
    FAILS(MPI_Free_mem(data), MPI_ERR_BASE);
    OK(MPI_Finalize());
}
