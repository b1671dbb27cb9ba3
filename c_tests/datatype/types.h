/* Checks on datatypes. */
#include "check.h"

#define CHECK_SHAPE(type, size, lb, extent)                                                                            \
    do {                                                                                                               \
        int found_size;                                                                                                \
        MPI_Aint found_lb, found_extent;                                                                               \
        OK(MPI_Type_size(type, &found_size));                                                                          \
        OK(MPI_Type_get_extent(type, &found_lb, &found_extent));                                                       \
        CHECK_EQ(found_size, size);                                                                                    \
        CHECK_EQ(found_lb, lb);                                                                                        \
        CHECK_EQ(found_extent, extent);                                                                                \
    } while (0)

/* So many items of the type, at index `first` of the ints 0, 1, 2, ..., send the listed ints. Frees the type. */
#define CHECK_PICKS(type, count, first, ...)                                                                           \
    check_picks(__FILE__, __LINE__, type, count, first, (int[]){__VA_ARGS__}, LENGTH(((int[]){__VA_ARGS__})))

static inline void check_picks(const char *file, int line, MPI_Datatype type, int count, int first,
                               const int *expected, int length) {
    int ramp[256], found[256], received;
    MPI_Status status;
    for (int i = 0; i < LENGTH(ramp); i++) ramp[i] = i;
    OK(MPI_Type_commit(&type));
    OK(MPI_Sendrecv(ramp + first, count, type, 0, 0, found, LENGTH(found), MPI_INT, 0, 0, MPI_COMM_SELF, &status));
    OK(MPI_Get_count(&status, MPI_INT, &received));
    check_eq(file, line, "the number of ints", received, length);
    for (int i = 0; i < length; i++) check_eq(file, line, "an int", found[i], expected[i]);
    OK(MPI_Type_free(&type));
    CHECK(type == MPI_DATATYPE_NULL);
}
