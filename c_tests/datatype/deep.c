// A type that grows by one field at a time nests too deeply for recursion on a thread's stack.
// ranks: 2
// transports: sm tcp ofi
#include "check.h"
#include <pthread.h>

enum { FIELDS = 8000, STACK = 512 << 10 };

static int offset_of(int field) { return 4 * (2 * field + (field % 3 == 1)); }

/* With `is_mixed` the signature nests too. */
static MPI_Datatype grown(int is_mixed) {
    MPI_Datatype type, larger;
    OK(MPI_Type_dup(MPI_INT, &type));
    for (int field = 1; field < FIELDS; field++) {
        MPI_Datatype parts[] = {type, is_mixed && field % 2 ? MPI_UNSIGNED : MPI_INT};
        OK(MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, offset_of(field)}, parts, &larger));
        OK(MPI_Type_free(&type));
        type = larger;
    }
    OK(MPI_Type_commit(&type));
    return type;
}

static int spread[2 * FIELDS], copy[2 * FIELDS], packed[FIELDS];

static void expect_copy(void) {
    for (int field = 0; field < FIELDS; field++) CHECK_EQ(copy[offset_of(field) / 4], field);
    memset(copy, -1, sizeof copy);
}

static void *use_deep_types(void *nothing) {
    int other = 1 - rank_in(MPI_COMM_WORLD), position = 0, elements;
    for (int field = 0; field < FIELDS; field++) spread[offset_of(field) / 4] = field;
    MPI_Datatype mixed = grown(1), uniform = grown(0);

    OK(MPI_Pack(spread, 1, mixed, packed, sizeof packed, &position, MPI_COMM_WORLD));
    for (int field = 0; field < FIELDS; field++) CHECK_EQ(packed[field], field);
    MPI_Status status;
    OK(MPI_Sendrecv(spread, 1, mixed, other, 0, copy, 1, mixed, other, 0, MPI_COMM_WORLD, &status));
    expect_copy();
    OK(MPI_Status_set_elements(&status, mixed, 3));
    OK(MPI_Get_elements(&status, mixed, &elements));
    CHECK_EQ(elements, 3);
    OK(MPI_Pack_external("external32", spread, 1, mixed, packed, sizeof packed, &(MPI_Aint){0}));
    OK(MPI_Unpack_external("external32", packed, sizeof packed, &(MPI_Aint){0}, copy, 1, mixed));
    expect_copy();

    MPI_Win win;
    OK(MPI_Win_create(copy, sizeof copy, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    OK(MPI_Win_fence(0, win));
    OK(MPI_Accumulate(spread, 1, uniform, other, 0, 1, uniform, MPI_REPLACE, win));
    OK(MPI_Win_fence(0, win));
    OK(MPI_Win_free(&win));
    expect_copy();

    MPI_File file;
    OK(MPI_File_open(MPI_COMM_WORLD, "deep", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    OK(MPI_File_set_view(file, other * sizeof copy, MPI_INT, uniform, "external32", MPI_INFO_NULL));
    OK(MPI_File_write_at_all(file, 0, spread, 1, uniform, MPI_STATUS_IGNORE));
    OK(MPI_File_read_at_all(file, 0, copy, 1, uniform, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&file));
    expect_copy();

    OK(MPI_Type_free(&mixed));
    OK(MPI_Type_free(&uniform));
    return nothing;
}

int main(void) {
    OK(MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &(int){0}));
    pthread_t thread;
    pthread_attr_t attributes;
    CHECK(!pthread_attr_init(&attributes) && !pthread_attr_setstacksize(&attributes, STACK));
    CHECK(!pthread_create(&thread, &attributes, use_deep_types, NULL) && !pthread_join(thread, NULL));
    OK(MPI_Finalize());
}
