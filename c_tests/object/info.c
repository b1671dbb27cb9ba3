// Info objects keep pairs in order, cut values to the caller's buffer, and refuse bad keys.
// ranks: 1
#include "check.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static int count_keys(MPI_Info info) {
    int keys;
    OK(MPI_Info_get_nkeys(info, &keys));
    return keys;
}

/* NULL if there is none. */
static const char *value_of(MPI_Info info, const char *key) {
    static char value[MPI_MAX_INFO_VAL + 1];
    int found;
    OK(MPI_Info_get(info, key, MPI_MAX_INFO_VAL, value, &found));
    return found ? value : NULL;
}

static void pairs_keep_their_order(void) {
    MPI_Info info, copy;
    char key[MPI_MAX_INFO_KEY + 1];
    OK(MPI_Info_create(&info));
    CHECK_EQ(count_keys(info), 0);
    OK(MPI_Info_set(info, "zebra", "1"));
    OK(MPI_Info_set(info, "Apple", "größe 2"));
    OK(MPI_Info_set(info, "mango", "3"));
    OK(MPI_Info_set(info, "zebra", "4"));
    OK(MPI_Info_dup(info, &copy));
    OK(MPI_Info_delete(info, "Apple"));
    CHECK_EQ(count_keys(info), 2);
    CHECK(!value_of(info, "Apple"));
    OK(MPI_Info_free(&info));
    CHECK(info == MPI_INFO_NULL);

    const char *keys[] = {"zebra", "Apple", "mango"}, *values[] = {"4", "größe 2", "3"};
    CHECK_EQ(count_keys(copy), 3);
    for (int n = 0; n < 3; n++) {
        OK(MPI_Info_get_nthkey(copy, n, key));
        CHECK_STR(key, keys[n]);
        CHECK_STR(value_of(copy, key), values[n]);
    }
    CHECK(!value_of(copy, "apple"));
    OK(MPI_Info_free(&copy));
}

static void values_are_cut_to_the_buffer(void) {
    MPI_Info info;
    char value[8] = "#######";
    int found, length = -1;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "key", "abcdef"));
    OK(MPI_Info_get_valuelen(info, "other", &length, &found));
    CHECK(!found && length == -1);
    OK(MPI_Info_get_valuelen(info, "key", &length, &found));
    CHECK(found && length == 6);
    OK(MPI_Info_get(info, "key", 3, value, &found));
    CHECK(memcmp(value, "abc\0###", 8) == 0);
#if MPI_VERSION >= 4
    length = 0;
    OK(MPI_Info_get_string(info, "key", &length, NULL, &found));
    CHECK(found && length == 7);
    length = 5;
    OK(MPI_Info_get_string(info, "other", &length, value, &found));
    CHECK(!found && length == 5);
    OK(MPI_Info_get_string(info, "key", &length, value, &found));
    CHECK(found && length == 7);
    CHECK(memcmp(value, "abcd\0##", 8) == 0);
#endif
    OK(MPI_Info_free(&info));
}

static void bad_arguments_are_refused(void) {
    MPI_Info info, freed;
    char text[MPI_MAX_INFO_VAL + 2] = {0}, key[MPI_MAX_INFO_KEY + 1];
    int number;
    OK(MPI_Info_create(&info));
    FAILS(MPI_Info_set(info, "", "value"), MPI_ERR_INFO_KEY);
    FAILS(MPI_Info_delete(info, "absent"), MPI_ERR_INFO_NOKEY);
    FAILS(MPI_Info_get_nthkey(info, 0, key), MPI_ERR_ARG);
    FAILS(MPI_Info_get_nthkey(info, -1, key), MPI_ERR_ARG);
    FAILS(MPI_Info_get(info, "key", -1, text, &number), MPI_ERR_ARG);
    FAILS(MPI_Info_get_nkeys(MPI_INFO_NULL, &number), MPI_ERR_INFO);

    memset(text, 'k', MPI_MAX_INFO_KEY - 1);
    OK(MPI_Info_set(info, text, "longest key"));
    memset(text, 'k', MPI_MAX_INFO_KEY + 1);
    FAILS(MPI_Info_set(info, text, "value"), MPI_ERR_INFO_KEY);
    memset(text, 'v', MPI_MAX_INFO_VAL - 1);
    OK(MPI_Info_set(info, "longest value", text));
    memset(text, 'v', MPI_MAX_INFO_VAL + 1);
    FAILS(MPI_Info_set(info, "key", text), MPI_ERR_INFO_VALUE);
    CHECK_EQ(count_keys(info), 2);

    freed = info;
    OK(MPI_Info_free(&info));
    FAILS(MPI_Info_get_nkeys(freed, &number), MPI_ERR_INFO);
    info = MPI_INFO_ENV;
    FAILS(MPI_Info_free(&info), MPI_ERR_INFO);
}

static void the_environment_is_described(int argc, char **argv) {
    CHECK_STR(value_of(MPI_INFO_ENV, "command"), argv[0]);
    CHECK_EQ(atoi(value_of(MPI_INFO_ENV, "maxprocs")), size_of(MPI_COMM_WORLD));
    CHECK_EQ(argc, 1);
#if MPI_VERSION >= 4
    MPI_Info info;
    OK(MPI_Info_create_env(3, (char *[]){"solver", "-n", "7", NULL}, &info));
    CHECK_STR(value_of(info, "command"), "solver");
    CHECK_STR(value_of(info, "argv"), "-n 7");
    OK(MPI_Info_free(&info));
    OK(MPI_Info_create_env(0, NULL, &info));
    CHECK_EQ(count_keys(info), count_keys(MPI_INFO_ENV));
    OK(MPI_Info_free(&info));
#endif
}

int main(int argc, char **argv) {
    pairs_keep_their_order();
    OK(MPI_Init(&argc, &argv));
    return_errors();
    values_are_cut_to_the_buffer();
    bad_arguments_are_refused();
    the_environment_is_described(argc, argv);
    OK(MPI_Finalize());
    pairs_keep_their_order();
}
