// Error handlers of communicators: which one runs, with what, and how long it lives.
// ranks: 1 2
// transports: sm ofi
#include "check.h"

static int calls, last_code;
static MPI_Comm last_comm;

static void record(MPI_Comm *comm, int *code, ...) {
    calls++;
    last_comm = *comm;
    last_code = *code;
    CHECK(size_of(*comm) > 0);
}

static void expect_call(MPI_Comm comm, int class) {
    CHECK_EQ(calls, 1);
    CHECK(last_comm == comm);
    CHECK_EQ(error_class(last_code), class);
    calls = 0;
}

static void expect_handler(MPI_Comm comm, MPI_Errhandler expected) {
    MPI_Errhandler handler;
    OK(MPI_Comm_get_errhandler(comm, &handler));
    CHECK(handler == expected);
    OK(MPI_Errhandler_free(&handler));
    CHECK(handler == MPI_ERRHANDLER_NULL);
}

int main(void) {
    MPI_Errhandler handler;
    MPI_Comm parent, child;
    int number;
    OK(MPI_Init(NULL, NULL));
    expect_handler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    return_errors();
    expect_handler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    OK(MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_IO));
#if MPI_VERSION >= 5
    FAILS(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRHANDLER_NULL), MPI_ERR_ERRHANDLER);
#endif

    OK(MPI_Comm_create_errhandler(record, &handler));
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &parent));
    OK(MPI_Comm_set_errhandler(parent, handler));
    expect_handler(parent, handler);
    expect_handler(parent, handler);

    /* A call with no object of its own raises its error on MPI_COMM_SELF. */
    OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, handler));
    FAILS(MPI_Type_size(MPI_DATATYPE_NULL, &number), MPI_ERR_TYPE);
    expect_call(MPI_COMM_SELF, MPI_ERR_TYPE);
    OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));

    /* It outlives its handle, and new communicators inherit it. */
    OK(MPI_Errhandler_free(&handler));
    OK(MPI_Comm_split(parent, 0, 0, &child));
    OK(MPI_Comm_free(&parent));
    FAILS(MPI_Send(&number, 1, MPI_INT, 99, 0, child), MPI_ERR_RANK);
    expect_call(child, MPI_ERR_RANK);
    OK(MPI_Comm_call_errhandler(child, MPI_ERR_IO));
    expect_call(child, MPI_ERR_IO);

    OK(MPI_Comm_get_errhandler(child, &handler));
    OK(MPI_Comm_free(&child));
    OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler));
    OK(MPI_Errhandler_free(&handler));
    OK(MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_NAME));
    expect_call(MPI_COMM_WORLD, MPI_ERR_NAME);
    OK(MPI_Finalize());
}
