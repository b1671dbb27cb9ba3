// Envelope and contents give back each constructor's arguments, in the plain and large-count forms.
// ranks: 1
// transports: sm
#include "types.h"

/* Appends " N" for each of the values, then " |". */
#define LIST(text, values, count)                                                                                      \
    for (int i = 0; i <= count; i++) sprintf(text + strlen(text), i < count ? " %ld" : " |", (long)values[i % 16])

/* `expected` lists the integers and the addresses. Every old type is MPI_INT. Frees the type, unless it is a kind. */
static void check_contents(MPI_Datatype type, int combiner, int old_types, const char *expected) {
    int integers[16] = {0}, ni, na, nd, found;
    MPI_Aint addresses[16] = {0};
    MPI_Datatype types[2];
    char text[256] = "";
    OK(MPI_Type_get_envelope(type, &ni, &na, &nd, &found));
    CHECK(found == combiner && nd == old_types);
    OK(MPI_Type_get_contents(type, 16, 16, 2, integers, addresses, types));
    LIST(text, integers, ni);
    LIST(text, addresses, na);
    CHECK_STR(text + 1, expected);
    for (int i = 0; i < nd; i++) CHECK(types[i] == MPI_INT);
    if (nd > 0) OK(MPI_Type_free(&type));
}

static const char *formatted(const char *format, ...) {
    static char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return text;
}

static int distribs[] = {MPI_DISTRIBUTE_CYCLIC}, dargs[] = {MPI_DISTRIBUTE_DFLT_DARG}, psizes[] = {3};
static MPI_Datatype ints[] = {MPI_INT, MPI_INT};

static void plain(void) {
    MPI_Datatype t;
    int lengths[] = {2, 3}, at[] = {7, 1};
    MPI_Aint bytes[] = {40, 8};
    OK(MPI_Type_dup(MPI_INT, &t));
    check_contents(t, MPI_COMBINER_DUP, 1, "| |");
    OK(MPI_Type_contiguous(5, MPI_INT, &t));
    check_contents(t, MPI_COMBINER_CONTIGUOUS, 1, "5 | |");
    OK(MPI_Type_vector(2, 3, -4, MPI_INT, &t));
    check_contents(t, MPI_COMBINER_VECTOR, 1, "2 3 -4 | |");
    OK(MPI_Type_create_hvector(2, 3, 44, MPI_INT, &t));
    check_contents(t, MPI_COMBINER_HVECTOR, 1, "2 3 | 44 |");
    OK(MPI_Type_indexed(2, lengths, at, MPI_INT, &t));
    check_contents(t, MPI_COMBINER_INDEXED, 1, "2 2 3 7 1 | |");
    OK(MPI_Type_create_hindexed(2, lengths, bytes, MPI_INT, &t));
    check_contents(t, MPI_COMBINER_HINDEXED, 1, "2 2 3 | 40 8 |");
    OK(MPI_Type_create_indexed_block(2, 5, at, MPI_INT, &t));
    check_contents(t, MPI_COMBINER_INDEXED_BLOCK, 1, "2 5 7 1 | |");
    OK(MPI_Type_create_hindexed_block(2, 5, bytes, MPI_INT, &t));
    check_contents(t, MPI_COMBINER_HINDEXED_BLOCK, 1, "2 5 | 40 8 |");
    OK(MPI_Type_create_struct(2, lengths, bytes, ints, &t));
    check_contents(t, MPI_COMBINER_STRUCT, 2, "2 2 3 | 40 8 |");
    OK(MPI_Type_create_resized(MPI_INT, -4, 12, &t));
    check_contents(t, MPI_COMBINER_RESIZED, 1, "| -4 12 |");
    OK(MPI_Type_create_subarray(1, at, lengths, psizes, MPI_ORDER_C, MPI_INT, &t));
    check_contents(t, MPI_COMBINER_SUBARRAY, 1, formatted("1 7 2 3 %d | |", MPI_ORDER_C));
    OK(MPI_Type_create_darray(3, 2, 1, at, distribs, dargs, psizes, MPI_ORDER_FORTRAN, MPI_INT, &t));
    check_contents(t, MPI_COMBINER_DARRAY, 1,
                   formatted("3 2 1 7 %d %d 3 %d | |", *distribs, *dargs, MPI_ORDER_FORTRAN));
}

static void fortran_kinds(void) {
    MPI_Datatype t, again;
    OK(MPI_Type_create_f90_integer(10, &t));
    OK(MPI_Type_create_f90_integer(10, &again));
    CHECK(t == again);
    CHECK_SHAPE(t, 8, 0, 8);
    FAILS(MPI_Type_free(&again), MPI_ERR_TYPE);
    check_contents(t, MPI_COMBINER_F90_INTEGER, 0, "10 | |");
    OK(MPI_Type_create_f90_real(7, MPI_UNDEFINED, &t));
    check_contents(t, MPI_COMBINER_F90_REAL, 0, formatted("7 %d | |", MPI_UNDEFINED));
    double sum = 1.5;
    OK(MPI_Reduce_local((double[]){2}, &sum, 1, t, MPI_SUM));
    CHECK(sum == 3.5);
    OK(MPI_Type_create_f90_complex(6, 37, &t));
    CHECK_SHAPE(t, 8, 0, 8);
    check_contents(t, MPI_COMBINER_F90_COMPLEX, 0, "6 37 | |");
    FAILS(MPI_Type_create_f90_real(MPI_UNDEFINED, MPI_UNDEFINED, &t), MPI_ERR_ARG);
    FAILS(MPI_Type_create_f90_integer(39, &t), MPI_ERR_ARG);
    OK(MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &t));
    CHECK(t == MPI_REAL8);
    FAILS(MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 3, &t), MPI_ERR_ARG);
}

static void old_types_outlive_their_handles(void) {
    MPI_Datatype inner, outer;
    int count;
    OK(MPI_Type_vector(2, 1, 2, MPI_INT, &inner));
    OK(MPI_Type_contiguous(2, inner, &outer));
    OK(MPI_Type_free(&inner));
    FAILS(MPI_Type_get_contents(outer, 0, 0, 1, &count, NULL, &inner), MPI_ERR_ARG);
    FAILS(MPI_Type_get_contents(MPI_INT, 1, 0, 1, &count, NULL, &inner), MPI_ERR_TYPE);
    OK(MPI_Type_get_contents(outer, 1, 0, 1, &count, NULL, &inner));
    CHECK_PICKS(inner, 1, 0, 0, 2);
    CHECK_PICKS(outer, 1, 0, 0, 2, 3, 5);
}

#if MPI_VERSION >= 4
/* `expected` lists the integers and the large counts. */
static void check_large(MPI_Datatype type, int combiner, const char *expected) {
    int integers[16] = {0}, found;
    MPI_Count counts[16] = {0}, ni, na, nc, nd;
    MPI_Datatype types[2];
    char text[256] = "";
    FAILS(MPI_Type_get_envelope(type, &found, &found, &found, &found), MPI_ERR_TYPE);
    OK(MPI_Type_get_envelope_c(type, &ni, &na, &nc, &nd, &found));
    CHECK(found == combiner && na == 0);
    OK(MPI_Type_get_contents_c(type, ni, 0, nc, nd, integers, NULL, counts, types));
    LIST(text, integers, ni);
    LIST(text, counts, nc);
    CHECK_STR(text + 1, expected);
    OK(MPI_Type_free(&type));
}

static void large(void) {
    MPI_Datatype t;
    MPI_Count lengths[] = {2, 3}, at[] = {5000000000, 1}, size, lb, extent;
    OK(MPI_Type_contiguous_c(5000000000, MPI_INT, &t));
    OK(MPI_Type_size_c(t, &size));
    OK(MPI_Type_get_extent_c(t, &lb, &extent));
    CHECK(size == 20000000000 && lb == 0 && extent == size);
    check_large(t, MPI_COMBINER_CONTIGUOUS, "| 5000000000 |");
    OK(MPI_Type_vector_c(2, 3, -4, MPI_INT, &t));
    check_large(t, MPI_COMBINER_VECTOR, "| 2 3 -4 |");
    OK(MPI_Type_create_hvector_c(2, 3, 44, MPI_INT, &t));
    check_large(t, MPI_COMBINER_HVECTOR, "| 2 3 44 |");
    OK(MPI_Type_indexed_c(2, lengths, at, MPI_INT, &t));
    OK(MPI_Type_get_true_extent_c(t, &lb, &extent));
    CHECK(lb == 4 && extent == 20000000004);
    check_large(t, MPI_COMBINER_INDEXED, "| 2 2 3 5000000000 1 |");
    OK(MPI_Type_create_hindexed_c(2, lengths, at, MPI_INT, &t));
    check_large(t, MPI_COMBINER_HINDEXED, "| 2 2 3 5000000000 1 |");
    OK(MPI_Type_create_indexed_block_c(2, 5, at, MPI_INT, &t));
    check_large(t, MPI_COMBINER_INDEXED_BLOCK, "| 2 5 5000000000 1 |");
    OK(MPI_Type_create_hindexed_block_c(2, 5, at, MPI_INT, &t));
    check_large(t, MPI_COMBINER_HINDEXED_BLOCK, "| 2 5 5000000000 1 |");
    OK(MPI_Type_create_struct_c(2, lengths, at, ints, &t));
    check_large(t, MPI_COMBINER_STRUCT, "| 2 2 3 5000000000 1 |");
    OK(MPI_Type_create_resized_c(MPI_INT, -4, 12, &t));
    check_large(t, MPI_COMBINER_RESIZED, "| -4 12 |");
    OK(MPI_Type_create_subarray_c(1, at, lengths, at + 1, MPI_ORDER_C, MPI_INT, &t));
    check_large(t, MPI_COMBINER_SUBARRAY, formatted("1 %d | 5000000000 2 1 |", MPI_ORDER_C));
    OK(MPI_Type_create_darray_c(3, 2, 1, at, distribs, dargs, psizes, MPI_ORDER_C, MPI_INT, &t));
    OK(MPI_Type_size_x(t, &size));
    OK(MPI_Type_get_extent_x(t, &lb, &extent));
    CHECK(size == 4 * 1666666666L && extent == 20000000000);
    OK(MPI_Type_get_true_extent_x(t, &lb, &extent));
    CHECK(lb == 8 && extent == 3 * size - 8);
    check_large(t, MPI_COMBINER_DARRAY, formatted("3 2 1 %d %d 3 %d | 5000000000 |", *distribs, *dargs, MPI_ORDER_C));
}
#endif

int main(void) {
    OK(MPI_Init(NULL, NULL));
    return_errors();
    plain();
    fortran_kinds();
    old_types_outlive_their_handles();
#if MPI_VERSION >= 4
    large();
#endif
    OK(MPI_Finalize());
}
