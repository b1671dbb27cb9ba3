// Names of communicators and datatypes.
// ranks: 1
#include "check.h"

#define CHECK_NAME(get, object, expected)                                                                              \
    do {                                                                                                               \
        char name[MPI_MAX_OBJECT_NAME];                                                                                \
        int length;                                                                                                    \
        OK(get(object, name, &length));                                                                                \
        CHECK_STR(name, expected);                                                                                     \
        CHECK_EQ(length, strlen(expected));                                                                            \
    } while (0)

int main(void) {
    MPI_Comm comm;
    MPI_Datatype type;
    char too_long[2 * MPI_MAX_OBJECT_NAME] = {0};
    OK(MPI_Init(NULL, NULL));
    return_errors();
    CHECK_NAME(MPI_Comm_get_name, MPI_COMM_WORLD, "MPI_COMM_WORLD");
    CHECK_NAME(MPI_Comm_get_name, MPI_COMM_SELF, "MPI_COMM_SELF");
    CHECK_NAME(MPI_Comm_get_name, MPI_COMM_NULL, "MPI_COMM_NULL");
    CHECK_NAME(MPI_Type_get_name, MPI_DOUBLE_INT, "MPI_DOUBLE_INT");
    CHECK_NAME(MPI_Type_get_name, MPI_DATATYPE_NULL, "MPI_DATATYPE_NULL");
    FAILS(MPI_Comm_set_name(MPI_COMM_NULL, "nothing"), MPI_ERR_COMM);

    OK(MPI_Comm_set_name(MPI_COMM_WORLD, "  leading blanks count  "));
    CHECK_NAME(MPI_Comm_get_name, MPI_COMM_WORLD, "  leading blanks count");
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    CHECK_NAME(MPI_Comm_get_name, comm, "");
    OK(MPI_Comm_set_name(comm, memset(too_long, 'n', sizeof too_long - 1)));
    too_long[MPI_MAX_OBJECT_NAME - 1] = 0;
    CHECK_NAME(MPI_Comm_get_name, comm, too_long);
    OK(MPI_Comm_free(&comm));

    OK(MPI_Type_dup(MPI_INT, &type));
    CHECK_NAME(MPI_Type_get_name, type, "");
    OK(MPI_Type_set_name(type, "größe"));
    CHECK_NAME(MPI_Type_get_name, type, "größe");
    CHECK_NAME(MPI_Type_get_name, MPI_INT, "MPI_INT");
    OK(MPI_Type_free(&type));
    OK(MPI_Finalize());
}
