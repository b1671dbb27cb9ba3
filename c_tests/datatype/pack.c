// Packed data travels as MPI_PACKED or as its types, from MPI_BOTTOM too; external32 has the standard's bytes.
// ranks: 2
#include "check.h"

static struct {
    int id;
    char flags[3];
} header;
static double samples[4];

static MPI_Datatype by_address(void) {
    MPI_Datatype type, types[] = {MPI_INT, MPI_CHAR, MPI_DOUBLE};
    MPI_Aint at[3];
    OK(MPI_Get_address(&header, &at[0]));
    OK(MPI_Get_address(samples, &at[2]));
    at[1] = MPI_Aint_add(at[0], sizeof(int));
    CHECK_EQ(MPI_Aint_diff(at[1], at[0]), sizeof(int));
    OK(MPI_Type_create_struct(3, (int[]){1, 3, 4}, at, types, &type));
    OK(MPI_Type_commit(&type));
    return type;
}

static void native(MPI_Comm comm) {
    MPI_Datatype all = by_address();
    char packed[64];
    int size, position = 0;
    OK(MPI_Pack_size(1, all, comm, &size));
    CHECK_EQ(size, 39);
    if (rank_in(comm) == 0) {
        OK(MPI_Pack((int[]){7}, 1, MPI_INT, packed, size, &position, comm));
        OK(MPI_Pack("ab", 3, MPI_CHAR, packed, size, &position, comm));
        FAILS(MPI_Pack(samples, 4, MPI_DOUBLE, packed, size - 1, &position, comm), MPI_ERR_TRUNCATE);
        OK(MPI_Pack((double[]){1, 2, 3, 4}, 4, MPI_DOUBLE, packed, size, &position, comm));
        OK(MPI_Send(packed, position, MPI_PACKED, 1, 0, comm));
        memset(packed, 0, sizeof packed);
        OK(MPI_Recv(packed, size, MPI_PACKED, 1, 0, comm, MPI_STATUS_IGNORE));
        FAILS(MPI_Unpack(packed, size, &position, MPI_BOTTOM, 1, all, comm), MPI_ERR_TRUNCATE);
        position = 0;
        OK(MPI_Unpack(packed, size, &position, MPI_BOTTOM, 1, all, comm));
        CHECK_EQ(position, size);
    } else {
        OK(MPI_Recv(MPI_BOTTOM, 1, all, 0, 0, comm, MPI_STATUS_IGNORE));
        OK(MPI_Send(MPI_BOTTOM, 1, all, 0, 0, comm));
    }
    CHECK(header.id == 7 && strcmp(header.flags, "ab") == 0 && samples[0] == 1 && samples[3] == 4);
    OK(MPI_Type_free(&all));
}

#define CHECK_EXTERNAL(type, c_type, value, bytes)                                                                     \
    do {                                                                                                               \
        c_type sent = value, back = 0;                                                                                 \
        char packed[32];                                                                                               \
        MPI_Aint size, position = 0;                                                                                   \
        OK(MPI_Pack_external_size("external32", 1, type, &size));                                                      \
        OK(MPI_Pack_external("external32", &sent, 1, type, packed, size, &position));                                  \
        CHECK(position == sizeof bytes - 1 && memcmp(packed, bytes, position) == 0);                                   \
        position = 0;                                                                                                  \
        OK(MPI_Unpack_external("external32", packed, size, &position, &back, 1, type));                                \
        CHECK(back == sent && position == size);                                                                       \
    } while (0)

static void external(void) {
    MPI_Aint size;
    CHECK_EXTERNAL(MPI_SHORT, short, 0x102, "\1\2");
    CHECK_EXTERNAL(MPI_LONG, long, -2, "\xff\xff\xff\xfe");
    CHECK_EXTERNAL(MPI_UNSIGNED_LONG, unsigned long, 0xfffffffe, "\xff\xff\xff\xfe");
    CHECK_EXTERNAL(MPI_WCHAR, int, 0x20ac, "\x20\xac");
    CHECK_EXTERNAL(MPI_DOUBLE, double, -2.5, "\xc0\4\0\0\0\0\0\0");
    CHECK_EXTERNAL(MPI_C_FLOAT_COMPLEX, float _Complex, __builtin_complex(1.0f, 2.0f), "\x3f\x80\0\0\x40\0\0\0");
    CHECK_EXTERNAL(MPI_LONG_DOUBLE, long double, 1.5L + 0x1p-63L, "\x3f\xff\x80\0\0\0\0\0\0\2\0\0\0\0\0\0");
    FAILS(MPI_Pack_external_size("other", 1, MPI_INT, &size), MPI_ERR_UNSUPPORTED_DATAREP);
}

#if MPI_VERSION >= 4
static void large_counts(MPI_Comm comm) {
    MPI_Count size, position = 0;
    int small, values[] = {1, 2}, back[2];
    char packed[8];
    OK(MPI_Pack_size(1 << 30, MPI_DOUBLE, comm, &small));
    OK(MPI_Pack_size_c(1 << 30, MPI_DOUBLE, comm, &size));
    CHECK(small == MPI_UNDEFINED && size == 8L << 30);
    OK(MPI_Pack_external_size_c("external32", 1L << 32, MPI_LONG, &size));
    CHECK_EQ(size, 4L << 32);
    OK(MPI_Pack_c(values, 1, MPI_INT, packed, 8, &position, comm));
    OK(MPI_Pack_external_c("external32", values + 1, 1, MPI_INT, packed, 8, &position));
    position = 0;
    OK(MPI_Unpack_c(packed, 8, &position, back, 1, MPI_INT, comm));
    OK(MPI_Unpack_external_c("external32", packed, 8, &position, back + 1, 1, MPI_INT));
    CHECK(position == 8 && back[0] == 1 && back[1] == 2);
}
#endif

int main(void) {
    OK(MPI_Init(NULL, NULL));
    return_errors();
    native(MPI_COMM_WORLD);
    external();
#if MPI_VERSION >= 4
    large_counts(MPI_COMM_WORLD);
#endif
    OK(MPI_Finalize());
}
