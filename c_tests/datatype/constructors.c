// Each constructor picks the elements, and has the bounds, that the standard says; bad arguments are refused.
// ranks: 1
// transports: sm
#include "types.h"
#include <limits.h>

static void strided(void) {
    MPI_Datatype type;
    OK(MPI_Type_contiguous(3, MPI_INT, &type));
    CHECK_PICKS(type, 2, 0, 0, 1, 2, 3, 4, 5);
    OK(MPI_Type_vector(2, 2, 3, MPI_INT, &type));
    CHECK_SHAPE(type, 16, 0, 20);
    CHECK_PICKS(type, 2, 0, 0, 1, 3, 4, 5, 6, 8, 9);
    OK(MPI_Type_create_hvector(3, 1, -8, MPI_INT, &type));
    CHECK_SHAPE(type, 12, -16, 20);
    CHECK_PICKS(type, 1, 9, 9, 7, 5);

    int countdown[64];
    for (int i = 0; i < 64; i++) countdown[i] = 63 - i;
    OK(MPI_Type_vector(64, 1, -1, MPI_INT, &type));
    check_picks(__FILE__, __LINE__, type, 1, 63, countdown, 64);
}

static void listed(void) {
    MPI_Datatype type;
    OK(MPI_Type_indexed(3, (int[]){2, 0, 1}, (int[]){4, 100, 1}, MPI_INT, &type));
    CHECK_SHAPE(type, 12, 4, 20);
    CHECK_PICKS(type, 2, 0, 4, 5, 1, 9, 10, 6);
    OK(MPI_Type_create_hindexed(2, (int[]){1, 2}, (MPI_Aint[]){12, -4}, MPI_INT, &type));
    CHECK_PICKS(type, 1, 5, 8, 4, 5);
    OK(MPI_Type_create_indexed_block(2, 2, (int[]){5, 0}, MPI_INT, &type));
    CHECK_PICKS(type, 1, 0, 5, 6, 0, 1);
    OK(MPI_Type_create_hindexed_block(2, 1, (MPI_Aint[]){8, 28}, MPI_INT, &type));
    CHECK_PICKS(type, 1, 0, 2, 7);
    OK(MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){16, 0}, (MPI_Datatype[]){MPI_2INT, MPI_INT}, &type));
    CHECK_PICKS(type, 1, 0, 4, 5, 0);
    OK(MPI_Type_indexed(0, NULL, NULL, MPI_INT, &type));
    CHECK_SHAPE(type, 0, 0, 0);
    OK(MPI_Type_free(&type));
}

static void arrays(void) {
    MPI_Datatype type;
    int sizes[] = {3, 4}, subsizes[] = {2, 2}, starts[] = {1, 2};
    OK(MPI_Type_create_subarray(2, sizes, subsizes, starts, MPI_ORDER_C, MPI_INT, &type));
    CHECK_SHAPE(type, 16, 0, 48);
    CHECK_PICKS(type, 1, 0, 6, 7, 10, 11);
    OK(MPI_Type_create_subarray(2, sizes, subsizes, starts, MPI_ORDER_FORTRAN, MPI_INT, &type));
    CHECK_PICKS(type, 1, 0, 7, 8, 10, 11);

    int gsizes[] = {3, 7}, dargs[] = {MPI_DISTRIBUTE_DFLT_DARG, 2}, psizes[] = {2, 2};
    int distribs[] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC};
    OK(MPI_Type_create_darray(4, 1, 2, gsizes, distribs, dargs, psizes, MPI_ORDER_C, MPI_INT, &type));
    CHECK_SHAPE(type, 24, 0, 84);
    CHECK_PICKS(type, 1, 0, 2, 3, 6, 9, 10, 13);
    distribs[0] = MPI_DISTRIBUTE_NONE, psizes[0] = 1;
    OK(MPI_Type_create_darray(2, 1, 2, gsizes, distribs, dargs, psizes, MPI_ORDER_FORTRAN, MPI_INT, &type));
    CHECK_PICKS(type, 1, 0, 6, 7, 8, 9, 10, 11, 18, 19, 20);
}

static void bounds(void) {
    MPI_Datatype six, four, type;
    MPI_Aint true_lb, true_extent;
    OK(MPI_Type_create_resized(MPI_INT, 0, 6, &six));
    OK(MPI_Type_contiguous(1, six, &type));
    CHECK_SHAPE(type, 4, 0, 6);
    OK(MPI_Type_free(&type));

    OK(MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){-2, 40}, (MPI_Datatype[]){six, MPI_DOUBLE}, &type));
    OK(MPI_Type_free(&six));
    CHECK_SHAPE(type, 12, -2, 6);
    OK(MPI_Type_get_true_extent(type, &true_lb, &true_extent));
    CHECK(true_lb == -2 && true_extent == 50);
    OK(MPI_Type_free(&type));

    OK(MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_DOUBLE, MPI_CHAR}, &type));
    CHECK_SHAPE(type, 9, 0, 16);
    OK(MPI_Type_free(&type));

    /* The padding of an old type stays, even where it is not aligned: 3 + 12 is rounded up, not 3 + 9. */
    MPI_Datatype padded;
    OK(MPI_Type_create_hvector(2, 1, 5, MPI_INT, &padded));
    CHECK_SHAPE(padded, 8, 0, 12);
    OK(MPI_Type_create_hvector(2, 1, 3, padded, &type));
    CHECK_SHAPE(type, 16, 0, 16);
    OK(MPI_Type_free(&type));
    OK(MPI_Type_free(&padded));

    OK(MPI_Type_contiguous(4, MPI_INT, &four));
    OK(MPI_Type_create_resized(four, 0, sizeof(int), &type));
    OK(MPI_Type_free(&four));
    OK(MPI_Type_dup(type, &four));
    CHECK_PICKS(type, 2, 0, 0, 1, 2, 3, 1, 2, 3, 4);
    CHECK_PICKS(four, 2, 1, 1, 2, 3, 4, 2, 3, 4, 5);
}

/* No number of empty items makes up a message that has data. */
static void counts_of_an_empty_type(void) {
    MPI_Datatype empty;
    OK(MPI_Type_contiguous(0, MPI_INT, &empty));
    OK(MPI_Type_commit(&empty));
    for (int sent = 0; sent < 2; sent++) {
        int received, count, elements;
        MPI_Status status;
        OK(MPI_Sendrecv(&sent, sent, MPI_INT, 0, 0, &received, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &status));
        OK(MPI_Get_count(&status, empty, &count));
        OK(MPI_Get_elements(&status, empty, &elements));
        CHECK_EQ(count, sent ? MPI_UNDEFINED : 0);
        CHECK_EQ(elements, sent ? MPI_UNDEFINED : 0);
    }
    OK(MPI_Type_free(&empty));
}

static void refusals(void) {
    MPI_Datatype type = MPI_INT, huge;
    int one[] = {1}, two[] = {2}, block[] = {MPI_DISTRIBUTE_BLOCK}, five[] = {5}, value = 0;
    FAILS(MPI_Type_free(&type), MPI_ERR_TYPE);
    FAILS(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT);
    FAILS(MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &type), MPI_ERR_TYPE);
    FAILS(MPI_Type_vector(1, -1, 1, MPI_INT, &type), MPI_ERR_ARG);
    FAILS(MPI_Type_indexed(1, (int[]){-1}, one, MPI_INT, &type), MPI_ERR_ARG);
    FAILS(MPI_Type_indexed(1, one, NULL, MPI_INT, &type), MPI_ERR_ARG);
    FAILS(MPI_Type_create_subarray(1, two, two, one, MPI_ORDER_C, MPI_INT, &type), MPI_ERR_ARG);
    FAILS(MPI_Type_create_subarray(1, two, one, one, -7, MPI_INT, &type), MPI_ERR_ARG);
    FAILS(MPI_Type_create_darray(2, 0, 1, five, block, two, two, MPI_ORDER_C, MPI_INT, &type), MPI_ERR_ARG);
    FAILS(MPI_Type_create_darray(3, 0, 1, five, block, five, two, MPI_ORDER_C, MPI_INT, &type), MPI_ERR_ARG);
    FAILS(MPI_Type_create_hvector(3, 1, LONG_MAX, MPI_INT, &type), MPI_ERR_ARG);

    OK(MPI_Type_contiguous(INT_MAX, MPI_DOUBLE, &huge));
    CHECK_SHAPE(huge, MPI_UNDEFINED, 0, 8L * INT_MAX);
    FAILS(MPI_Type_contiguous(INT_MAX, huge, &type), MPI_ERR_ARG);
    FAILS(MPI_Send(&value, 0, huge, 0, 0, MPI_COMM_SELF), MPI_ERR_TYPE);
    type = huge;
    OK(MPI_Type_free(&huge));
    FAILS(MPI_Type_commit(&type), MPI_ERR_TYPE);
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    return_errors();
    strided();
    listed();
    arrays();
    bounds();
    counts_of_an_empty_type();
    refusals();
    OK(MPI_Finalize());
}
