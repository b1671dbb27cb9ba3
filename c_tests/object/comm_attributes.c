// Attributes of communicators: when each callback runs, with what, and what follows when one fails.
// ranks: 1 3
// transports: sm ofi
#include "check.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* Values are pointers into this, and the log has a letter for each one deleted. */
static char letters[] = "abcdefgh", deleted[16];
static MPI_Comm expected_comm;
static int verdict = MPI_SUCCESS;

static int copy_next_letter(MPI_Comm comm, int keyval, void *extra, void *in, void *out, int *keep) {
    (void)keyval;
    CHECK(comm == expected_comm && extra == &verdict);
    *(char **)out = (char *)in + 1;
    *keep = 1;
    return verdict;
}

static int log_deletion(MPI_Comm comm, int keyval, void *value, void *extra) {
    CHECK(comm == expected_comm && keyval != MPI_KEYVAL_INVALID && extra == &verdict);
    CHECK(size_of(comm) > 0);
    if (verdict == MPI_SUCCESS) deleted[strlen(deleted)] = *(char *)value;
    return verdict;
}

static void expect_deleted(const char *expected) {
    CHECK_STR(deleted, expected);
    memset(deleted, 0, sizeof deleted);
}

static void *attribute(MPI_Comm comm, int keyval) {
    void *value;
    int found;
    OK(MPI_Comm_get_attr(comm, keyval, &value, &found));
    return found ? value : NULL;
}

static void callbacks_follow_the_communicator(void) {
    MPI_Comm comm, copy;
    int own, shared, private;
    OK(MPI_Comm_create_keyval(copy_next_letter, log_deletion, &own, &verdict));
    OK(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, log_deletion, &shared, &verdict));
    OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &private, NULL));
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    expected_comm = comm;
    CHECK(!attribute(comm, own));
    OK(MPI_Comm_set_attr(comm, own, &letters[7]));
    OK(MPI_Comm_set_attr(comm, shared, &letters[2]));
    OK(MPI_Comm_set_attr(comm, private, &letters[3]));
    OK(MPI_Comm_set_attr(comm, own, &letters[0]));
    expect_deleted("h");

    OK(MPI_Comm_dup(comm, &copy));
    CHECK(attribute(copy, own) == &letters[1] && attribute(copy, shared) == &letters[2] && !attribute(copy, private));
    expected_comm = copy;
    OK(MPI_Comm_delete_attr(copy, shared));
    CHECK(!attribute(copy, shared));
    OK(MPI_Comm_free(&copy));
    expect_deleted("cb");

    /* A freed key lives for as long as an attribute has it. */
    int freed = own;
    OK(MPI_Comm_free_keyval(&own));
    CHECK_EQ(own, MPI_KEYVAL_INVALID);
    CHECK(attribute(comm, freed) == &letters[0]);
    OK(MPI_Comm_free_keyval(&shared));
    OK(MPI_Comm_free_keyval(&private));
    expected_comm = comm;
    OK(MPI_Comm_free(&comm));
    expect_deleted("ac");
    FAILS(MPI_Comm_set_attr(MPI_COMM_WORLD, freed, NULL), MPI_ERR_KEYVAL);
}

static void a_failed_callback_fails_the_call(void) {
    MPI_Comm comm, copy;
    int key;
    OK(MPI_Comm_create_keyval(copy_next_letter, log_deletion, &key, &verdict));
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    expected_comm = comm;
    OK(MPI_Comm_set_attr(comm, key, &letters[0]));
    verdict = MPI_ERR_QUOTA;
    FAILS(MPI_Comm_dup(comm, &copy), MPI_ERR_QUOTA);
    CHECK(copy == MPI_COMM_NULL);
    FAILS(MPI_Comm_delete_attr(comm, key), MPI_ERR_QUOTA);
    FAILS(MPI_Comm_set_attr(comm, key, &letters[1]), MPI_ERR_QUOTA);
    FAILS(MPI_Comm_free(&comm), MPI_ERR_QUOTA);
    CHECK(attribute(comm, key) == &letters[0]);
    verdict = MPI_SUCCESS;
    OK(MPI_Comm_free(&comm));
    expect_deleted("a");
    OK(MPI_Comm_free_keyval(&key));
}

static void deprecated_forms_share_the_keys(void) {
    MPI_Comm copy;
    void *value;
    int key, found;
    OK(MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, &key, NULL));
    OK(MPI_Attr_put(MPI_COMM_WORLD, key, letters));
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &copy));
    OK(MPI_Attr_delete(MPI_COMM_WORLD, key));
    CHECK(!attribute(MPI_COMM_WORLD, key));
    OK(MPI_Attr_get(copy, key, &value, &found));
    CHECK(found && value == letters);
    OK(MPI_Keyval_free(&key));
    CHECK_EQ(key, MPI_KEYVAL_INVALID);
    OK(MPI_Comm_free(&copy));
}

static void predefined_attributes_are_read_only(void) {
    int key = MPI_TAG_UB, size = size_of(MPI_COMM_WORLD);
    CHECK(*(int *)attribute(MPI_COMM_WORLD, MPI_TAG_UB) >= 32767);
    CHECK_EQ(*(int *)attribute(MPI_COMM_WORLD, MPI_HOST), MPI_PROC_NULL);
    CHECK_EQ(*(int *)attribute(MPI_COMM_WORLD, MPI_IO), MPI_ANY_SOURCE);
    CHECK_EQ(*(int *)attribute(MPI_COMM_WORLD, MPI_WTIME_IS_GLOBAL), 0);
    CHECK_EQ(*(int *)attribute(MPI_COMM_WORLD, MPI_APPNUM), 0);
    CHECK(*(int *)attribute(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE) >= size);
    CHECK(attribute(MPI_COMM_SELF, MPI_TAG_UB));
    FAILS(MPI_Comm_set_attr(MPI_COMM_WORLD, MPI_TAG_UB, NULL), MPI_ERR_KEYVAL);
    FAILS(MPI_Comm_delete_attr(MPI_COMM_WORLD, MPI_TAG_UB), MPI_ERR_KEYVAL);
    FAILS(MPI_Comm_free_keyval(&key), MPI_ERR_KEYVAL);
    FAILS(MPI_Comm_set_attr(MPI_COMM_WORLD, MPI_KEYVAL_INVALID, NULL), MPI_ERR_KEYVAL);
}

/* Libraries clean up this way, and count on the reverse order. */
static void finalize_deletes_from_self(void) {
    expected_comm = MPI_COMM_SELF;
    for (int i = 0; i < 4; i++) {
        int key;
        OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, log_deletion, &key, &verdict));
        OK(MPI_Comm_set_attr(MPI_COMM_SELF, key, &letters[i]));
        OK(MPI_Comm_free_keyval(&key));
    }
    OK(MPI_Finalize());
    expect_deleted("dcba");
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    return_errors();
    callbacks_follow_the_communicator();
    a_failed_callback_fails_the_call();
    deprecated_forms_share_the_keys();
    predefined_attributes_are_read_only();
    finalize_deletes_from_self();
}
