// Predefined operations give what C gives, also on derived types; a user's operation sees its own layout and handle.
// ranks: 1
// transports: sm
#include "check.h"
#include <complex.h>
#include <stdbool.h>

enum { COUNT = 71 };

#define CHECK_OP(type, c_type, op, left, right, result)                                                                \
    do {                                                                                                               \
        c_type in[COUNT], inout[COUNT];                                                                                \
        for (int i = 0; i < COUNT; i++) in[i] = (c_type)(left), inout[i] = (c_type)(right);                            \
        OK(MPI_Reduce_local(in, inout, COUNT, type, op));                                                              \
        for (int i = 0; i < COUNT; i++) {                                                                              \
            c_type a = (c_type)(left), b = (c_type)(right);                                                            \
            CHECK(inout[i] == (c_type)(result));                                                                       \
        }                                                                                                              \
    } while (0)

#define ORDERED(type, c_type, left, right)                                                                             \
    CHECK_OP(type, c_type, MPI_SUM, left, right, a + b);                                                               \
    CHECK_OP(type, c_type, MPI_PROD, left, right, a * b);                                                              \
    CHECK_OP(type, c_type, MPI_MAX, left, right, a > b ? a : b);                                                       \
    CHECK_OP(type, c_type, MPI_MIN, left, right, a < b ? a : b)

#define LOGICAL(type, c_type)                                                                                          \
    CHECK_OP(type, c_type, MPI_LAND, i % 3, i % 4, a && b);                                                            \
    CHECK_OP(type, c_type, MPI_LOR, i % 3, i % 4, a || b);                                                             \
    CHECK_OP(type, c_type, MPI_LXOR, i % 3, i % 4, !a != !b)

#define BITWISE(type, c_type)                                                                                          \
    CHECK_OP(type, c_type, MPI_BAND, -37 * i, 11 * i, a & b);                                                          \
    CHECK_OP(type, c_type, MPI_BOR, -37 * i, 11 * i, a | b);                                                           \
    CHECK_OP(type, c_type, MPI_BXOR, -37 * i, 11 * i, a ^ b)

/* At i = 0 the operands are 0 and, if unsigned, the largest value. */
#define INTEGER(type, c_type)                                                                                          \
    ORDERED(type, c_type, 9 * i, i - 1);                                                                               \
    LOGICAL(type, c_type);                                                                                             \
    BITWISE(type, c_type)

#define REAL(type, c_type) ORDERED(type, c_type, (i - 30) / 7.0L, 1.0L / (i + 3))

#define COMPLEX(type, c_type)                                                                                          \
    CHECK_OP(type, c_type, MPI_SUM, i + 2 * I, 0.5 - i * I, a + b);                                                    \
    CHECK_OP(type, c_type, MPI_PROD, i + 2 * I, 0.5 - i * I, a * b)

#define LOCATED(type, value_type, index_type)                                                                          \
    do {                                                                                                               \
        struct {                                                                                                       \
            value_type value;                                                                                          \
            index_type index;                                                                                          \
        } in[] = {{-1, 9}, {5, 1}, {3, 2}, {3, 7}}, low[] = {{2, 4}, {2, 4}, {3, 4}, {3, 4}}, high[4];                 \
        memcpy(high, low, sizeof low);                                                                                 \
        OK(MPI_Reduce_local(in, low, 4, type, MPI_MINLOC));                                                            \
        OK(MPI_Reduce_local(in, high, 4, type, MPI_MAXLOC));                                                           \
        CHECK(low[0].value == -1 && low[0].index == 9 && low[1].index == 4 && low[2].index == 2 && low[3].index == 4); \
        CHECK(high[1].value == 5 && high[0].index == 4 && high[1].index == 1);                                         \
        CHECK(high[2].index == 2 && high[3].index == 4);                                                               \
    } while (0)

static void predefined(void) {
    INTEGER(MPI_SIGNED_CHAR, signed char);
    INTEGER(MPI_UNSIGNED_CHAR, unsigned char);
    INTEGER(MPI_SHORT, short);
    INTEGER(MPI_UINT16_T, uint16_t);
    INTEGER(MPI_INT, int);
    INTEGER(MPI_UNSIGNED, unsigned);
    INTEGER(MPI_LONG, long);
    INTEGER(MPI_UNSIGNED_LONG, unsigned long);
    LOGICAL(MPI_C_BOOL, bool);
    LOGICAL(MPI_LOGICAL, int);
    BITWISE(MPI_BYTE, unsigned char);
    REAL(MPI_FLOAT, float);
    REAL(MPI_DOUBLE, double);
    REAL(MPI_LONG_DOUBLE, long double);
    REAL(MPI_REAL16, _Float128);
#if MPI_VERSION >= 5
    REAL(MPI_REAL2, _Float16);
    INTEGER(MPI_INTEGER16, __int128);
#endif
    COMPLEX(MPI_C_FLOAT_COMPLEX, float complex);
    COMPLEX(MPI_DOUBLE_COMPLEX, double complex);
    COMPLEX(MPI_C_LONG_DOUBLE_COMPLEX, long double complex);
    LOCATED(MPI_SHORT_INT, short, int);
    LOCATED(MPI_2INT, int, int);
    LOCATED(MPI_LONG_INT, long, int);
    LOCATED(MPI_FLOAT_INT, float, int);
    LOCATED(MPI_DOUBLE_INT, double, int);
    LOCATED(MPI_LONG_DOUBLE_INT, long double, int);
    LOCATED(MPI_2REAL, float, float);
    LOCATED(MPI_2DOUBLE_PRECISION, double, double);
}

static MPI_Datatype every_other;

static void subtract(void *in, void *inout, int *len, MPI_Datatype *type) {
    int size, *a = in, *b = inout;
    CHECK(*type == every_other);
    OK(MPI_Type_size(*type, &size));
    for (int i = 0; i < 2 * *len; i += 2) b[i] = a[i] - b[i];
}

#if MPI_VERSION >= 4
static void subtract_large(void *in, void *inout, MPI_Count *len, MPI_Datatype *type) {
    subtract(in, inout, (int[]){(int)*len}, type);
}
#endif

static void derived_and_user(void) {
    int in[] = {10, 20, 30, 40}, inout[] = {1, 2, 3, 4}, commutes;
    MPI_Op op;
    OK(MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &every_other));
    OK(MPI_Type_commit(&every_other));
    OK(MPI_Reduce_local(in, inout, 2, every_other, MPI_SUM));
    CHECK(inout[0] == 11 && inout[1] == 2 && inout[2] == 33 && inout[3] == 4);

    OK(MPI_Op_create(subtract, 0, &op));
    OK(MPI_Op_commutative(op, &commutes));
    CHECK(!commutes);
    OK(MPI_Reduce_local(in, inout, 2, every_other, op));
    CHECK(inout[0] == -1 && inout[1] == 2 && inout[2] == -3);
    OK(MPI_Op_free(&op));
    CHECK(op == MPI_OP_NULL);
#if MPI_VERSION >= 4
    OK(MPI_Op_create_c(subtract_large, 0, &op));
    OK(MPI_Reduce_local_c(in, inout, 2, every_other, op));
    CHECK(inout[0] == 11 && inout[2] == 33);
    OK(MPI_Op_free(&op));
#endif
    OK(MPI_Type_free(&every_other));
}

static void refusals(void) {
    double in[2] = {0}, inout[2] = {0};
    MPI_Op op = MPI_SUM;
    MPI_Datatype mixed;
    OK(MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &mixed));
    OK(MPI_Type_commit(&mixed));
    FAILS(MPI_Reduce_local(in, inout, 1, mixed, MPI_SUM), MPI_ERR_OP);
    FAILS(MPI_Reduce_local(in, inout, 1, MPI_DOUBLE, MPI_BAND), MPI_ERR_OP);
    FAILS(MPI_Reduce_local(in, inout, 1, MPI_C_DOUBLE_COMPLEX, MPI_MAX), MPI_ERR_OP);
    FAILS(MPI_Reduce_local(in, inout, 1, MPI_INT, MPI_MINLOC), MPI_ERR_OP);
    FAILS(MPI_Reduce_local(in, inout, 1, MPI_INT, MPI_REPLACE), MPI_ERR_OP);
    FAILS(MPI_Reduce_local(in, in, 1, MPI_INT, MPI_SUM), MPI_ERR_BUFFER);
    FAILS(MPI_Reduce_local(MPI_IN_PLACE, inout, 1, MPI_INT, MPI_SUM), MPI_ERR_BUFFER);
    FAILS(MPI_Op_free(&op), MPI_ERR_OP);
    OK(MPI_Reduce_local(NULL, NULL, 0, MPI_INT, MPI_SUM));
    OK(MPI_Type_free(&mixed));
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    return_errors();
    predefined();
    derived_and_user();
    refusals();
    OK(MPI_Finalize());
}
