// What a window says about itself, and loads and stores in shared ones.
// ranks: 1 3
#include "flavors.h"
#include <unistd.h>

static void *attribute(MPI_Win win, int key) {
    void *value;
    int flag;
    OK(MPI_Win_get_attr(win, key, &value, &flag));
    CHECK(flag);
    return value;
}

static void check_hint(MPI_Win win, const char *key, const char *expected) {
    char value[32];
    int flag;
    MPI_Info used;
    OK(MPI_Win_get_info(win, &used));
    OK(MPI_Info_get(used, key, sizeof value - 1, value, &flag));
    CHECK(flag);
    CHECK_STR(value, expected);
    OK(MPI_Info_free(&used));
}

static MPI_Info hint(const char *key, const char *value) {
    MPI_Info info;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, key, value));
    return info;
}

static void description(const Window *w) {
    int flavors[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_SHARED,
                     MPI_WIN_FLAVOR_DYNAMIC};
    int is_dynamic = w->flavor == DYNAMIC;
    CHECK(attribute(w->win, MPI_WIN_BASE) == (is_dynamic ? MPI_BOTTOM : w->own));
    CHECK_EQ(*(MPI_Aint *)attribute(w->win, MPI_WIN_SIZE), is_dynamic ? 0 : 12);
    CHECK_EQ(*(int *)attribute(w->win, MPI_WIN_DISP_UNIT), is_dynamic ? 1 : 4);
    CHECK_EQ(*(int *)attribute(w->win, MPI_WIN_CREATE_FLAVOR), flavors[w->flavor]);
    CHECK_EQ(*(int *)attribute(w->win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);

    MPI_Info info = hint("no_locks", "true");
    OK(MPI_Info_set(info, "accumulate_ordering", "sideways"));
    check_hint(w->win, "no_locks", "false");
    OK(MPI_Win_set_info(w->win, info));
    check_hint(w->win, "no_locks", "true");
    check_hint(w->win, "accumulate_ordering", "rar,raw,war,waw");
    OK(MPI_Info_free(&info));
}

/* Rank r has 3 r bytes. */
static void segments(MPI_Comm host, const char *noncontiguous) {
    int rank = rank_in(host), size = size_of(host), unit;
    char *own, *base, *first;
    MPI_Aint bytes;
    MPI_Win win;
    MPI_Info info = hint("alloc_shared_noncontig", noncontiguous);
    OK(MPI_Win_allocate_shared(3 * rank, 1 + rank, info, host, &own, &win));
    check_hint(win, "alloc_shared_noncontig", noncontiguous);
    OK(MPI_Win_lock_all(MPI_MODE_NOCHECK, win));
    if (rank > 0) memset(own, rank, 3 * rank);
    OK(MPI_Win_sync(win));
    OK(MPI_Barrier(host));
    OK(MPI_Win_sync(win));
    OK(MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &first));
    CHECK_EQ(bytes, size > 1 ? 3 : 0);
    OK(MPI_Win_shared_query(win, 0, &bytes, &unit, &base));
    CHECK(bytes == 0 && base == (strcmp(noncontiguous, "true") == 0 ? NULL : first));
    for (int other = 1; other < size; other++) {
        OK(MPI_Win_shared_query(win, other, &bytes, &unit, &base));
        CHECK(bytes == 3 * other && unit == 1 + other && base[0] == other && base[bytes - 1] == other);
        if (strcmp(noncontiguous, "false") == 0) CHECK(base == first + 3 * other * (other - 1) / 2);
    }
    OK(MPI_Win_unlock_all(win));
    OK(MPI_Win_free(&win));
    OK(MPI_Info_free(&info));
}

/* No rank means the lowest that has memory, even where only a later one can be reached. */
static void first_segment(void) {
    void *own, *base;
    int unit;
    MPI_Aint bytes;
    MPI_Win win;
    OK(MPI_Win_allocate(8 + rank_in(MPI_COMM_WORLD), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &win));
    OK(MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &base));
    CHECK(bytes == 8 || (bytes == 0 && rank_in(MPI_COMM_WORLD) != 0));
    OK(MPI_Win_free(&win));
}

static void alone(void) {
    void *own, *base;
    int unit;
    MPI_Aint bytes;
    MPI_Win win;
    OK(MPI_Win_allocate_shared(24, 8, MPI_INFO_NULL, MPI_COMM_SELF, &own, &win));
    OK(MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &base));
    CHECK(base == own && bytes == 24 && unit == 8);
    OK(MPI_Win_free(&win));
#if MPI_VERSION >= 4
    MPI_Win wins[3];
    MPI_Aint wide_unit;
    OK(MPI_Win_allocate_shared_c(24, 8, MPI_INFO_NULL, MPI_COMM_SELF, &base, &wins[0]));
    OK(MPI_Win_allocate_c(24, 8, MPI_INFO_NULL, MPI_COMM_SELF, &own, &wins[1]));
    OK(MPI_Win_create_c(own, 24, 8, MPI_INFO_NULL, MPI_COMM_SELF, &wins[2]));
    for (int i = 2; i >= 0; i--) {
        OK(MPI_Win_shared_query_c(wins[i], 0, &bytes, &wide_unit, &base));
        CHECK((base == own) == (i > 0) && bytes == 24 && wide_unit == 8);
        OK(MPI_Win_free(&wins[i]));
    }
#endif
}

static int check_written(MPI_Win win, int key, void *memory, void *state) {
    (void)win, (void)key;
    *(int *)state = *(int *)memory;
    return MPI_SUCCESS;
}

/* The callback may free the memory, so it must not run while origins are still at work. */
static void attributes_are_deleted_last(void) {
    int rank = rank_in(MPI_COMM_WORLD), memory = 0, seen, key, one = 1;
    MPI_Win win;
    OK(MPI_Win_create(&memory, sizeof memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    OK(MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, check_written, &key, &seen));
    OK(MPI_Win_set_attr(win, key, &memory));
    if (rank > 0) {
        usleep(10000);
        OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win));
        OK(MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, win));
        OK(MPI_Win_unlock(0, win));
    }
    OK(MPI_Win_free(&win));
    CHECK_EQ(seen, rank == 0 ? size_of(MPI_COMM_WORLD) - 1 : 0);
    OK(MPI_Win_free_keyval(&key));
}

static void alignment(void) {
    void *base;
    MPI_Info info = hint("mpi_minimum_memory_alignment", "65536");
    for (MPI_Aint bytes = 0; bytes <= 1 << 20; bytes += 1 << 19) {
        OK(MPI_Alloc_mem(bytes, info, &base));
        CHECK_EQ((uintptr_t)base % 65536, 0);
        OK(MPI_Free_mem(base));
    }
    OK(MPI_Info_free(&info));
}

static void allocations_are_apart(void) {
    enum { COUNT = 200, STEP = 97 };
    unsigned char *blocks[COUNT];
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < COUNT; i++) {
            OK(MPI_Alloc_mem(1 + i * STEP, MPI_INFO_NULL, &blocks[i]));
            memset(blocks[i], i, 1 + i * STEP);
        }
        for (int i = 0; i < COUNT; i++) {
            CHECK(blocks[i][0] == i && blocks[i][i * STEP] == i);
            OK(MPI_Free_mem(blocks[i]));
        }
    }
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    on_every_flavor(description, 3);
    MPI_Comm host;
    OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host));
    segments(host, "false");
    segments(host, "true");
    OK(MPI_Comm_free(&host));
    first_segment();
    alone();
    attributes_are_deleted_last();
    alignment();
    allocations_are_apart();

    /* A window that is never freed does not disturb the end of the job. */
    MPI_Win left;
    OK(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &left));
    OK(MPI_Finalize());
}
