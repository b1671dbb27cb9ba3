// Error classes and strings: the predefined ones, and those that a program adds and removes.
// ranks: 1
#include "check.h"

static const char *string_of(int code) {
    static char string[MPI_MAX_ERROR_STRING];
    int length;
    OK(MPI_Error_string(code, string, &length));
    CHECK_EQ(length, strlen(string));
    return string;
}

static int last_used_code(void) {
    int *value, found;
    OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &value, &found));
    CHECK(found);
    return *value;
}

int main(void) {
    int class, code, io_code, ignored;
    CHECK_EQ(error_class(MPI_SUCCESS), MPI_SUCCESS);
    CHECK_EQ(error_class(MPI_ERR_TRUNCATE), MPI_ERR_TRUNCATE);
    CHECK_EQ(error_class(MPI_T_ERR_INVALID_INDEX), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQ(error_class(MPI_ERR_LASTCODE), MPI_ERR_LASTCODE);
    CHECK(strstr(string_of(MPI_SUCCESS), "no error"));
    CHECK(strstr(string_of(MPI_ERR_TRUNCATE), "message truncated"));

    OK(MPI_Init(NULL, NULL));
    return_errors();
    CHECK_EQ(last_used_code(), MPI_ERR_LASTCODE);
    OK(MPI_Add_error_class(&class));
    OK(MPI_Add_error_code(class, &code));
    OK(MPI_Add_error_code(MPI_ERR_IO, &io_code));
    CHECK(class > MPI_ERR_LASTCODE && code != class && io_code != code);
    CHECK_EQ(last_used_code(), class);
    CHECK(error_class(class) == class && error_class(code) == class && error_class(io_code) == MPI_ERR_IO);
    CHECK_STR(string_of(code), "");
    OK(MPI_Add_error_string(code, "first"));
    OK(MPI_Add_error_string(code, "second"));
    CHECK_STR(string_of(code), "second");

    char too_long[MPI_MAX_ERROR_STRING + 2] = {0};
    FAILS(MPI_Add_error_string(code, memset(too_long, 'x', sizeof too_long - 1)), MPI_ERR_ARG);
    FAILS(MPI_Add_error_string(MPI_ERR_IO, "mine"), MPI_ERR_ARG);
    FAILS(MPI_Add_error_code(code, &ignored), MPI_ERR_ARG);
    FAILS(MPI_Error_class(-7, &ignored), MPI_ERR_ARG);
    FAILS(MPI_Error_string(io_code + 1, too_long, &ignored), MPI_ERR_ARG);

#if MPI_VERSION >= 5
    FAILS(MPI_Remove_error_class(class), MPI_ERR_ARG);
    FAILS(MPI_Remove_error_code(code), MPI_ERR_ARG);
    OK(MPI_Remove_error_string(code));
    CHECK_STR(string_of(code), "");
    OK(MPI_Remove_error_code(code));
    FAILS(MPI_Error_class(code, &ignored), MPI_ERR_ARG);
    OK(MPI_Remove_error_class(class));
    CHECK_EQ(last_used_code(), MPI_ERR_LASTCODE);
    FAILS(MPI_Remove_error_class(MPI_ERR_IO), MPI_ERR_ARG);
#endif
    OK(MPI_Finalize());
}
