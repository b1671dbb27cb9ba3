// A callback can use the handle that it is given, although the program freed it while the operation was pending.
// ranks: 2 3
// transports: sm ofi
// unchecked: it truncates a message
#include "check.h"

static MPI_Datatype expected_type;
static MPI_Comm expected_comm;
static int calls;

/* Enough to bring a slot's generation round, and to have the slots of dead objects collected. */
static void make_and_free_others(void) {
    for (int i = 0; i < 200; i++) {
        MPI_Datatype inner, outer;
        MPI_Comm comm;
        OK(MPI_Type_contiguous(1, MPI_INT, &inner));
        OK(MPI_Type_dup(inner, &outer));
        OK(MPI_Comm_dup(MPI_COMM_SELF, &comm));
        CHECK(inner != expected_type && outer != expected_type && comm != expected_comm);
        OK(MPI_Type_free(&inner));
        OK(MPI_Type_free(&outer));
        OK(MPI_Comm_free(&comm));
    }
}

static MPI_Datatype four_ints(void) {
    OK(MPI_Type_contiguous(4, MPI_INT, &expected_type));
    OK(MPI_Type_commit(&expected_type));
    return expected_type;
}

static void free_type(MPI_Datatype type) {
    OK(MPI_Type_free(&type));
    FAILS(MPI_Type_size(expected_type, &(int){0}), MPI_ERR_TYPE);
    make_and_free_others();
}

static int ints_in(MPI_Datatype type) {
    int size;
    CHECK(type == expected_type);
    OK(MPI_Type_size(type, &size));
    return size / sizeof(int);
}

static void add(void *in, void *inout, int *len, MPI_Datatype *type) {
    for (int i = 0; i < *len * ints_in(*type); i++) ((int *)inout)[i] += ((int *)in)[i];
}

static void reductions(int rank, int size) {
    int ones[4] = {1, 1, 1, 1}, sums[4];
    MPI_Op op;
    MPI_Request request;
    OK(MPI_Op_create(add, 1, &op));
    /* The others begin only when rank 0 has freed its type. */
    if (rank) OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    OK(MPI_Iallreduce(ones, sums, 1, four_ints(), op, MPI_COMM_WORLD, &request));
    free_type(expected_type);
    for (int other = 1; !rank && other < size; other++) OK(MPI_Send(NULL, 0, MPI_INT, other, 0, MPI_COMM_WORLD));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_EQ(sums[3], size);
#if MPI_VERSION >= 4
    OK(MPI_Allreduce_init(ones, sums, 1, four_ints(), op, MPI_COMM_WORLD, MPI_INFO_NULL, &request));
    for (free_type(expected_type); ones[3] < 4; ones[3]++) {
        OK(MPI_Start(&request));
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK_EQ(sums[3], ones[3] * size);
    }
    OK(MPI_Request_free(&request));
#endif
    OK(MPI_Op_free(&op));
    FAILS(MPI_Type_size(expected_type, &(int){0}), MPI_ERR_TYPE);
}

static void inspect_comm(MPI_Comm *comm, int *code, ...) {
    CHECK(*comm == expected_comm && error_class(*code) == MPI_ERR_TRUNCATE);
    CHECK_EQ(size_of(*comm), size_of(MPI_COMM_WORLD));
    calls++;
}

static void failed_receive(int rank) {
    int values[2] = {0};
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Request request;
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    OK(MPI_Comm_create_errhandler(inspect_comm, &handler));
    OK(MPI_Comm_set_errhandler(comm, handler));
    OK(MPI_Errhandler_free(&handler));
    OK(MPI_Irecv(&(int){0}, 1, MPI_INT, rank, 0, comm, &request));
    OK(MPI_Send(values, 2, MPI_INT, rank, 0, comm));
    expected_comm = comm;
    OK(MPI_Comm_free(&comm));
    make_and_free_others();
    calls = 0;
    FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    CHECK_EQ(calls, 1);
    FAILS(MPI_Comm_size(expected_comm, values), MPI_ERR_COMM);
    expected_comm = MPI_COMM_NULL;
}

static int native_extent(MPI_Datatype type, MPI_Aint *extent, void *unused) {
    (void)unused;
    return MPI_Type_get_extent(type, &(MPI_Aint){0}, extent);
}

static int read_ints(void *ints, MPI_Datatype type, int count, void *bytes, MPI_Offset position, void *unused) {
    (void)unused;
    CHECK_EQ(ints_in(type), 4);
    memcpy((int *)ints + position, bytes, count * sizeof(int));
    return MPI_SUCCESS;
}

static void conversion(int rank, int size) {
    int written[4] = {1, 2, 3, 4}, read[4] = {0};
    MPI_File file;
    MPI_Request request;
    OK(MPI_Register_datarep("ints", read_ints, MPI_CONVERSION_FN_NULL, native_extent, NULL));
    OK(MPI_File_open(MPI_COMM_WORLD, "ints", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "ints", MPI_INFO_NULL));
    OK(MPI_File_write_at_all(file, 4 * rank, written, 4, MPI_INT, MPI_STATUS_IGNORE));
    if (rank) OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    OK(MPI_File_iread_at_all(file, 4 * rank, read, 1, four_ints(), &request));
    free_type(expected_type);
    for (int other = 1; !rank && other < size; other++) OK(MPI_Send(NULL, 0, MPI_INT, other, 0, MPI_COMM_WORLD));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_EQ(read[3], 4);
    OK(MPI_File_close(&file));
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    return_errors();
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    failed_receive(rank);
    reductions(rank, size);
    conversion(rank, size);
    OK(MPI_Finalize());
}
