// Attributes of datatypes, predefined ones included.
// ranks: 1
#include "check.h"

static int values[2], deletions;
static MPI_Datatype expected_type;

static int copy_next(MPI_Datatype type, int keyval, void *extra, void *in, void *out, int *keep) {
    CHECK(type == expected_type && keyval != MPI_KEYVAL_INVALID && extra == &deletions);
    *(int **)out = (int *)in + 1;
    *keep = 1;
    return MPI_SUCCESS;
}

static int count_deletion(MPI_Datatype type, int keyval, void *value, void *extra) {
    int size;
    CHECK(type == expected_type && keyval != MPI_KEYVAL_INVALID && value);
    OK(MPI_Type_size(type, &size));
    CHECK_EQ(size, sizeof(int));
    ++*(int *)extra;
    return MPI_SUCCESS;
}

static void *attribute(MPI_Datatype type, int keyval) {
    void *value;
    int found;
    OK(MPI_Type_get_attr(type, keyval, &value, &found));
    return found ? value : NULL;
}

int main(void) {
    MPI_Datatype copy, built;
    int own, shared, private;
    OK(MPI_Init(NULL, NULL));
    return_errors();
    OK(MPI_Type_create_keyval(copy_next, count_deletion, &own, &deletions));
    OK(MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, &shared, NULL));
    OK(MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, &private, NULL));
    int *keys[] = {&own, &shared, &private};
    for (int i = 0; i < LENGTH(keys); i++) OK(MPI_Type_set_attr(MPI_INT, *keys[i], &values[0]));
    CHECK(!attribute(MPI_UNSIGNED, own));

    expected_type = MPI_INT;
    OK(MPI_Type_dup(MPI_INT, &copy));
    CHECK(attribute(copy, own) == &values[1] && attribute(copy, shared) == &values[0] && !attribute(copy, private));
    OK(MPI_Type_delete_attr(MPI_INT, own));
    CHECK(deletions == 1 && !attribute(MPI_INT, own));

    OK(MPI_Type_contiguous(2, copy, &built));
    CHECK(!attribute(built, shared));
    OK(MPI_Type_free(&built));
    expected_type = copy;
    OK(MPI_Type_free(&copy));
    CHECK_EQ(deletions, 2);

    FAILS(MPI_Comm_set_attr(MPI_COMM_WORLD, own, NULL), MPI_ERR_KEYVAL);
    FAILS(MPI_Comm_free_keyval(&own), MPI_ERR_KEYVAL);
    FAILS(MPI_Type_set_attr(MPI_DATATYPE_NULL, own, NULL), MPI_ERR_TYPE);
    for (int i = 0; i < LENGTH(keys); i++) OK(MPI_Type_free_keyval(keys[i]));
    CHECK_EQ(own, MPI_KEYVAL_INVALID);
    OK(MPI_Finalize());
}
