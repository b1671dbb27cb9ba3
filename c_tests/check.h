/* Assertions for the C tests. A failed one prints its place and ends the process; the launcher names the rank. */
#ifndef CHECK_H
#define CHECK_H

#include <mpi.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Takes a printf format. */
#define FAIL(...) check_fail(__FILE__, __LINE__, __VA_ARGS__)

#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))

/* For integers of any type. */
#define CHECK_EQ(actual, expected) check_eq(__FILE__, __LINE__, #actual, (long long)(actual), (long long)(expected))

#define CHECK_STR(actual, expected) check_str(__FILE__, __LINE__, #actual, actual, expected)

/* The call returns MPI_SUCCESS. */
#define OK(call) CHECK_EQ(call, MPI_SUCCESS)

/* The call returns an error of this class. See return_errors(). */
#define FAILS(call, class) check_eq(__FILE__, __LINE__, "the class of " #call, error_class(call), class)

__attribute__((noreturn, format(printf, 3, 4))) static inline void check_fail(const char *file, int line,
                                                                              const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

static inline void check_eq(const char *file, int line, const char *what, long long actual, long long expected) {
    if (actual != expected) check_fail(file, line, "%s is %lld, not %lld", what, actual, expected);
}

static inline void check_str(const char *file, int line, const char *what, const char *actual, const char *expected) {
    if (strcmp(actual, expected) != 0) check_fail(file, line, "%s is \"%s\", not \"%s\"", what, actual, expected);
}

static inline int error_class(int code) {
    int result;
    OK(MPI_Error_class(code, &result));
    return result;
}

static inline int rank_in(MPI_Comm comm) {
    int result;
    OK(MPI_Comm_rank(comm, &result));
    return result;
}

static inline int size_of(MPI_Comm comm) {
    int result;
    OK(MPI_Comm_size(comm, &result));
    return result;
}

/* Makes errors come back as codes: on the world, on what is made from it afterwards, and where no object is named. */
static inline void return_errors(void) {
    OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
}

#endif
