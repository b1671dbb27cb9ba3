// Data and filetypes are scaled to external32, and to a representation of the program's own.
// ranks: 2
// transports: sm ofi
#include "files.h"

/* In "shorts", an int takes two bytes. */
static int extent_in_file(MPI_Datatype type, MPI_Aint *extent, void *state) {
    *extent = *(int *)state;
    return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int to_memory(void *ints, MPI_Datatype type, int count, void *shorts, MPI_Offset position, void *state) {
    CHECK(type == MPI_INT && *(int *)state == 2);
    for (int i = 0; i < count; i++) ((int *)ints)[position + i] = ((short *)shorts)[i];
    return MPI_SUCCESS;
}

static int to_file(void *ints, MPI_Datatype type, int count, void *shorts, MPI_Offset position, void *state) {
    CHECK(type == MPI_INT && *(int *)state == 2);
    for (int i = 0; i < count; i++) {
        if (((int *)ints)[position + i] > INT16_MAX) return MPI_ERR_OTHER;
        ((short *)shorts)[i] = ((int *)ints)[position + i];
    }
    return MPI_SUCCESS;
}

/* Rank 0 takes elements 0, 2 and 4 of six, and rank 1 the others. */
static MPI_File interleaved(const char *name, MPI_Datatype etype, const char *datarep, MPI_Aint expected_extent) {
    MPI_Datatype filetype;
    MPI_Aint extent;
    MPI_File file = temporary(MPI_COMM_WORLD, name, MPI_INFO_NULL);
    int starts[] = {0, rank_in(MPI_COMM_WORLD)};
    OK(MPI_Type_create_subarray(2, (int[]){3, 2}, (int[]){3, 1}, starts, MPI_ORDER_C, etype, &filetype));
    OK(MPI_Type_commit(&filetype));
    OK(MPI_File_set_view(file, 0, etype, filetype, datarep, MPI_INFO_NULL));
    OK(MPI_File_get_type_extent(file, filetype, &extent));
    CHECK_EQ(extent, expected_extent);
    OK(MPI_Type_free(&filetype));
    return file;
}

static void external32(int rank) {
    long longs[5] = {rank, -2, 258, 0, 9};
    char raw[32];
    MPI_Status status;
    MPI_File file = interleaved("portable", MPI_LONG, "external32", 24);
    OK(MPI_File_write_all(file, longs, 3, MPI_LONG, &status));
    CHECK_EQ(count_in(status, MPI_LONG), 3);
    CHECK_EQ(raw_contents("portable", raw, sizeof raw), 24);
    CHECK(memcmp(raw, "\0\0\0\0\0\0\0\1\xff\xff\xff\xfe\xff\xff\xff\xfe\0\0\1\2\0\0\1\2", 24) == 0);
    OK(MPI_File_read_at_all(file, 1, longs, 5, MPI_LONG, &status));
    CHECK(count_in(status, MPI_LONG) == 2 && longs[0] == -2 && longs[1] == 258 && longs[4] == 9);
    OK(MPI_File_close(&file));
}

static void own(int rank) {
    static int width = 2;
    int ints[5] = {rank, 2 + rank, 4 + rank, 0, 9};
    short raw[8];
    MPI_Status status;
    OK(MPI_Register_datarep("shorts", to_memory, to_file, extent_in_file, &width));
    FAILS(MPI_Register_datarep("shorts", to_memory, to_file, extent_in_file, &width), MPI_ERR_DUP_DATAREP);
    MPI_File file = interleaved("narrow", MPI_INT, "shorts", 12);
    OK(MPI_File_write_all(file, ints, 3, MPI_INT, &status));
    CHECK_EQ(raw_contents("narrow", raw, sizeof raw), 12);
    for (int i = 0; i < 6; i++) CHECK_EQ(raw[i], i);
    OK(MPI_File_read_at(file, 1, ints, 5, MPI_INT, &status));
    CHECK(count_in(status, MPI_INT) == 2 && ints[0] == 2 + rank && ints[1] == 4 + rank && ints[4] == 9);
    FAILS(MPI_File_write(file, (int[]){1 << 20}, 1, MPI_INT, &status), MPI_ERR_CONVERSION);
    FAILS(MPI_File_write_all(file, (int[]){rank << 20}, 1, MPI_INT, &status), MPI_ERR_CONVERSION);
    FAILS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "longs", MPI_INFO_NULL), MPI_ERR_UNSUPPORTED_DATAREP);
    OK(MPI_File_close(&file));
}

#if MPI_VERSION >= 4
static void unconverted(int rank) {
    static int width = 4;
    int raw[2];
    MPI_Count extent;
    OK(MPI_Register_datarep_c("plain", MPI_CONVERSION_FN_NULL_C, MPI_CONVERSION_FN_NULL_C, extent_in_file, &width));
    MPI_File file = interleaved("plain", MPI_INT, "plain", 24);
    OK(MPI_File_get_type_extent_c(file, MPI_2INT, &extent));
    OK(MPI_File_write_all(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    CHECK(extent == 8 && raw_contents("plain", raw, sizeof raw) == 8 && raw[0] == 0 && raw[1] == 1);
    OK(MPI_File_close(&file));
}
#endif

int main(void) {
    OK(MPI_Init(NULL, NULL));
    external32(rank_in(MPI_COMM_WORLD));
    own(rank_in(MPI_COMM_WORLD));
#if MPI_VERSION >= 4
    unconverted(rank_in(MPI_COMM_WORLD));
#endif
    OK(MPI_Finalize());
}
