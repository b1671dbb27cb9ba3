// Names, attributes and error handlers of windows.
// ranks: 1 2
// transports: sm ofi
#include "check.h"

static MPI_Win win;
static int deletions, last_code;

static int count_deletion(MPI_Win from, int keyval, void *value, void *extra) {
    CHECK(from == win && keyval != MPI_KEYVAL_INVALID && value == &last_code && extra == &deletions);
    deletions++;
    return MPI_SUCCESS;
}

static void record(MPI_Win *from, int *code, ...) {
    CHECK(*from == win);
    last_code = *code;
}

static void *attribute(int keyval) {
    void *value;
    int found;
    OK(MPI_Win_get_attr(win, keyval, &value, &found));
    return found ? value : NULL;
}

int main(void) {
    char name[MPI_MAX_OBJECT_NAME];
    double memory[5];
    int length, key;
    MPI_Errhandler handler, got;
    OK(MPI_Init(NULL, NULL));
    return_errors();
    OK(MPI_Win_create(memory, sizeof memory, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD, &win));

    OK(MPI_Win_get_name(win, name, &length));
    CHECK_STR(name, "");
    OK(MPI_Win_set_name(win, "halo"));
    OK(MPI_Win_get_name(win, name, &length));
    CHECK(strcmp(name, "halo") == 0 && length == 4);

    /* A window does not inherit its communicator's handler. */
    OK(MPI_Win_get_errhandler(win, &got));
    CHECK(got == MPI_ERRORS_ARE_FATAL);
    OK(MPI_Win_create_errhandler(record, &handler));
    OK(MPI_Win_set_errhandler(win, handler));
    FAILS(MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler), MPI_ERR_ARG);
    OK(MPI_Errhandler_free(&handler));
    OK(MPI_Win_call_errhandler(win, MPI_ERR_DISP));
    CHECK_EQ(last_code, MPI_ERR_DISP);

    CHECK(attribute(MPI_WIN_BASE) == memory);
    CHECK_EQ(*(MPI_Aint *)attribute(MPI_WIN_SIZE), sizeof memory);
    CHECK_EQ(*(int *)attribute(MPI_WIN_DISP_UNIT), sizeof *memory);
    CHECK_EQ(*(int *)attribute(MPI_WIN_CREATE_FLAVOR), MPI_WIN_FLAVOR_CREATE);
    CHECK_EQ(*(int *)attribute(MPI_WIN_MODEL), MPI_WIN_UNIFIED);
    FAILS(MPI_Win_delete_attr(win, MPI_WIN_BASE), MPI_ERR_KEYVAL);
    CHECK_EQ(last_code, MPI_ERR_KEYVAL);

    OK(MPI_Win_create_keyval(MPI_WIN_DUP_FN, count_deletion, &key, &deletions));
    OK(MPI_Win_set_attr(win, key, &last_code));
    CHECK(attribute(key) == &last_code);
    OK(MPI_Win_delete_attr(win, key));
    CHECK(deletions == 1 && !attribute(key));
    OK(MPI_Win_set_attr(win, key, &last_code));
    OK(MPI_Win_free_keyval(&key));
    MPI_Win freed = win;
    OK(MPI_Win_free(&freed));
    CHECK_EQ(deletions, 2);
    OK(MPI_Finalize());
}
