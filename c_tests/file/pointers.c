// Views, the two pointers, sizes and hints.
// ranks: 1 3
#include "files.h"

static int rank, size;

static MPI_Offset position(MPI_File file, int is_shared) {
    MPI_Offset offset;
    OK((is_shared ? MPI_File_get_position_shared : MPI_File_get_position)(file, &offset));
    return offset;
}

static void sizes_and_seeks(void) {
    MPI_File file = temporary(MPI_COMM_WORLD, "sized", MPI_INFO_NULL);
    MPI_Offset byte;
    OK(MPI_File_set_size(file, 10 << 20));
    OK(MPI_File_seek(file, 0, MPI_SEEK_END));
    CHECK_EQ(position(file, 0), 10 << 20);
    OK(MPI_File_set_size(file, 50));
    OK(MPI_File_preallocate(file, 10));
    CHECK_EQ(file_size(file), 50);
    OK(MPI_File_preallocate(file, 100));
    CHECK_EQ(file_size(file), 100);

    view_comb(file, 4, 2, 5, "native");
    CHECK_EQ(position(file, 0), 0);
    OK(MPI_File_seek(file, -1, MPI_SEEK_END));
    OK(MPI_File_seek(file, -3, MPI_SEEK_CUR));
    CHECK_EQ(position(file, 0), 5);
    OK(MPI_File_seek_shared(file, 2, MPI_SEEK_END));
    CHECK_EQ(position(file, 1), 11);
    OK(MPI_File_get_byte_offset(file, 5, &byte));
    CHECK_EQ(byte, 60);
    FAILS(MPI_File_seek(file, -6, MPI_SEEK_CUR), MPI_ERR_ARG);

    MPI_Datatype etype, filetype;
    MPI_Aint extent;
    char datarep[MPI_MAX_DATAREP_STRING];
    OK(MPI_File_get_view(file, &byte, &etype, &filetype, datarep));
    OK(MPI_File_get_type_extent(file, filetype, &extent));
    CHECK(byte == 16 && etype == MPI_INT && extent == 20 && strcmp(datarep, "native") == 0);
    OK(MPI_Type_free(&filetype));

    const MPI_Offset far = 3L << 30;
    int back = -1;
    OK(MPI_File_write_at(file, far + rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_read_at(file, far + rank, &back, 1, MPI_INT, MPI_STATUS_IGNORE));
    CHECK(back == rank && file_size(file) > 10 * far);
    OK(MPI_File_close(&file));
}

static void short_read(void) {
    int data[10] = {1, 2, 3, 4, 5};
    MPI_Status status;
    MPI_File file = temporary(MPI_COMM_WORLD, "short", MPI_INFO_NULL);
    OK(MPI_File_write_ordered(file, data, rank == size - 1 ? 5 : 0, MPI_INT, &status));
    for (int i = 0; i < 10; i++) data[i] = -1;
    OK(MPI_File_read_all(file, data, 10, MPI_INT, &status));
    CHECK_EQ(count_in(status, MPI_INT), 5);
    for (int i = 0; i < 10; i++) CHECK_EQ(data[i], i < 5 ? i + 1 : -1);

    /* A filetype for reading may overlap itself. */
    view_comb(file, 0, 2, 1, "native");
    OK(MPI_File_read_all(file, data, 10, MPI_INT, &status));
    CHECK_EQ(count_in(status, MPI_INT), 9);
    for (int i = 0; i < 9; i++) CHECK_EQ(data[i], (i + 1) / 2 + 1);
    view_comb(file, 0, 0, 0, "native");
    OK(MPI_File_write_all(file, data, 0, MPI_INT, &status));
    CHECK_EQ(count_in(status, MPI_INT), 0);
    OK(MPI_File_close(&file));
}

/* More than the library stages at a time, with gaps both in memory and in the file. */
static void long_access(void) {
    enum { BLOCK = 700, ROWS = 16 * BLOCK };
    int *data = malloc(ROWS * 101 * sizeof(int));
    MPI_Datatype rows = comb(100, 101);
    MPI_Status status;
    MPI_File file = temporary(MPI_COMM_SELF, "long", MPI_INFO_NULL);
    for (int period = BLOCK + 1; period <= 3 * BLOCK; period += BLOCK) {
        OK(MPI_File_set_size(file, 0));
        view_comb(file, 1, BLOCK, period, "native");
        for (int i = 0; i < ROWS * 101; i++) data[i] = i;
        OK(MPI_File_write(file, data, ROWS - 1, rows, &status));
        memset(data, 0, ROWS * 101 * sizeof(int));
        OK(MPI_File_read_at(file, 0, data, ROWS, rows, &status));
        CHECK_EQ(count_in(status, rows), ROWS - 1);
        for (int i = 0; i < ROWS * 101; i++) CHECK_EQ(data[i], i % 101 < 100 && i / 101 < ROWS - 1 ? i : 0);
    }
    OK(MPI_File_close(&file));
    OK(MPI_Type_free(&rows));
    free(data);
}

static void shared_log(void) {
    enum { RECORDS = 50 };
    int log[RECORDS * 3 + 2], seen[RECORDS * 3] = {0};
    MPI_File file;
    OK(MPI_File_open(MPI_COMM_WORLD, "UFS:log", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    for (int i = 0; i < RECORDS; i++) {
        OK(MPI_File_write_shared(file, (int[]){rank * RECORDS + i}, 1, MPI_INT, MPI_STATUS_IGNORE));
    }
    OK(MPI_File_close(&file));

    int amode = MPI_MODE_WRONLY | MPI_MODE_APPEND | MPI_MODE_SEQUENTIAL;
    OK(MPI_File_open(MPI_COMM_WORLD, "ufs:log", amode, MPI_INFO_NULL, &file));
    FAILS(MPI_File_write(file, log, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_UNSUPPORTED_OPERATION);
    OK(MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    OK(MPI_File_write_ordered(file, (int[]){-7}, rank == 0, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&file));

    CHECK_EQ(raw_contents("log", log, sizeof log), (RECORDS * size + 1) * sizeof(int));
    for (int i = 0; i < RECORDS * size; i++) CHECK_EQ(seen[log[i]]++, 0);
    CHECK_EQ(log[RECORDS * size], -7);
}

static void properties(void) {
    MPI_Info info;
    MPI_Group group, world;
    char value[32];
    int amode, flag;
    MPI_File file = temporary(MPI_COMM_WORLD, "hints", MPI_INFO_NULL);
    OK(MPI_File_get_amode(file, &amode));
    CHECK_EQ(amode, MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE);
    OK(MPI_File_get_group(file, &group));
    OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
    OK(MPI_Group_compare(group, world, &flag));
    CHECK_EQ(flag, MPI_IDENT);

    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "cb_buffer_size", "8192"));
    OK(MPI_Info_set(info, "unknown", "1"));
    OK(MPI_File_set_info(file, info));
    OK(MPI_Info_free(&info));
    OK(MPI_File_get_info(file, &info));
    OK(MPI_Info_get(info, "unknown", sizeof value - 1, value, &flag));
    CHECK(!flag);
    OK(MPI_Info_get(info, "cb_buffer_size", sizeof value - 1, value, &flag));
    CHECK(flag && strcmp(value, "8192") == 0);
    OK(MPI_Info_free(&info));
    OK(MPI_File_close(&file));
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    sizes_and_seeks();
    short_read();
    if (size == 1) long_access();
    shared_log();
    properties();
    OK(MPI_Finalize());
}
