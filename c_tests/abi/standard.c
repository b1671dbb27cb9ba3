// What the standard ABI promises, and its queries.
// ranks: 1
// abis: standard
#include "check.h"

#define ROUND_TRIP(prefix, handle, number)                                                                             \
    CHECK(prefix##_toint(handle) == (number) && prefix##_fromint(number) == (handle))

static const MPI_Datatype in_an_initializer[] = {MPI_INT, MPI_DATATYPE_NULL};

static int in_a_case_label(int constant) {
    switch (constant) {
    case MPI_ANY_SOURCE: return 1;
    case -MPI_UNDEFINED: return 2;
    default: return 0;
    }
}

static void integers(void) {
    ROUND_TRIP(MPI_Comm, MPI_COMM_WORLD, 0x101);
    ROUND_TRIP(MPI_Errhandler, MPI_ERRORS_RETURN, 0x143);
    ROUND_TRIP(MPI_File, MPI_FILE_NULL, 0x118);
    ROUND_TRIP(MPI_Group, MPI_GROUP_EMPTY, 0x109);
    ROUND_TRIP(MPI_Info, MPI_INFO_ENV, 0x131);
    ROUND_TRIP(MPI_Message, MPI_MESSAGE_NO_PROC, 0x129);
    ROUND_TRIP(MPI_Op, MPI_SUM, 0x21);
    ROUND_TRIP(MPI_Request, MPI_REQUEST_NULL, 0x180);
    ROUND_TRIP(MPI_Session, MPI_SESSION_NULL, 0x120);
    ROUND_TRIP(MPI_Type, in_an_initializer[0], 0x209);
    ROUND_TRIP(MPI_Win, MPI_WIN_NULL, 0x110);
    CHECK(MPI_Session_f2c(MPI_Session_c2f(MPI_SESSION_NULL)) == MPI_SESSION_NULL);

    MPI_Info info;
    OK(MPI_Info_create(&info));
    int number = MPI_Info_toint(info);
    CHECK((number < 0 || number > 4095) && MPI_Info_fromint(number) == info);
    OK(MPI_Info_free(&info));
}

static void statuses(void) {
    MPI_Status status = {1, 2, 3, {4, 5, 6, 7, 8}}, back;
    MPI_F08_status first, second;
    MPI_Fint plain[MPI_F_STATUS_SIZE];
    OK(MPI_Status_c2f08(&status, &first));
    OK(MPI_Status_f082f(&first, plain));
    CHECK(plain[MPI_F_SOURCE] == 1 && plain[MPI_F_TAG] == 2 && plain[MPI_F_ERROR] == 3);
    OK(MPI_Status_f2f08(plain, &second));
    OK(MPI_Status_f082c(&second, &back));
    CHECK(memcmp(&status, &back, sizeof status) == 0);
}

static void expect_value(MPI_Info info, const char *key, const char *expected) {
    char value[16];
    int length = sizeof value, found;
    OK(MPI_Info_get_string(info, key, &length, value, &found));
    CHECK(found);
    CHECK_STR(value, expected);
}

static void queries(void) {
    MPI_Info info;
    OK(MPI_Abi_get_info(&info));
    expect_value(info, "mpi_count_size", "8");
    OK(MPI_Info_free(&info));

    OK(MPI_Abi_get_fortran_info(&info));
    expect_value(info, "mpi_integer_size", "4");
    expect_value(info, "mpi_real16_supported", "true");
    OK(MPI_Info_set(info, "mpi_integer_size", "8"));
    FAILS(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI);
    OK(MPI_Info_set(info, "mpi_integer_size", "4"));
    OK(MPI_Abi_set_fortran_info(info));
    FAILS(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI);
    OK(MPI_Info_free(&info));

    int16_t yes[2] = {7, 7}, no = 7;
    int is_set;
    OK(MPI_Abi_get_fortran_booleans(2, yes, &no, &is_set));
    CHECK(is_set && yes[0] == 1 && yes[1] == 7 && no == 0);
    FAILS(MPI_Abi_get_fortran_booleans(3, yes, &no, &is_set), MPI_ERR_ARG);
    FAILS(MPI_Abi_set_fortran_booleans(2, &no, yes), MPI_ERR_ABI);
    OK(MPI_Abi_set_fortran_booleans(2, yes, &no));
    FAILS(MPI_Abi_set_fortran_booleans(2, yes, &no), MPI_ERR_ABI);
}

/* A profiling library's view: the standard's name is weak, and the other is the real one. */
static int barriers;

int MPI_Barrier(MPI_Comm comm) {
    barriers++;
    return PMPI_Barrier(comm);
}

int main(void) {
    int major, minor;
    OK(MPI_Abi_get_version(&major, &minor));
    CHECK(major == MPI_ABI_VERSION && minor == MPI_ABI_SUBVERSION);
    CHECK(in_a_case_label(-1) == 1 && in_a_case_label(32766) == 2);
    OK(MPI_Init(NULL, NULL));
    return_errors();
    integers();
    statuses();
    queries();
    OK(MPI_Barrier(MPI_COMM_WORLD));
    OK(MPI_Finalize());
    CHECK_EQ(barriers, 1);
}
