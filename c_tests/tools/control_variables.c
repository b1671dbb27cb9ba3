// Settings are control variables, which a tool can list and read before MPI_Init.
// ranks: 1
// transports: tcp
// settings: STARLING_TCP_TIMEOUT=45
#include "check.h"

static MPI_T_cvar_handle open_variable(const char *name, int *count) {
    int index;
    MPI_T_cvar_handle handle;
    OK(MPI_T_cvar_get_index(name, &index));
    OK(MPI_T_cvar_handle_alloc(index, NULL, &handle, count));
    return handle;
}

static void every_variable_is_described_and_in_a_category(void) {
    int variables, categories, category, members, others, indices[100], stamp, later;
    OK(MPI_T_category_changed(&stamp));
    OK(MPI_T_cvar_get_num(&variables));
    OK(MPI_T_category_get_num(&categories));
    OK(MPI_T_category_get_index("settings", &category));
    OK(MPI_T_category_get_info(category, NULL, NULL, NULL, NULL, &members, NULL, &others));
    CHECK(category < categories && variables > 0 && members == variables && others == 0);
    OK(MPI_T_category_get_cvars(category, LENGTH(indices), indices));
    OK(MPI_T_category_get_categories(category, LENGTH(indices), indices));
    for (int i = 0; i < members; i++) {
        char name[100];
        int name_length = sizeof name, help_length = 0, bind, scope, index;
        OK(MPI_T_cvar_get_info(indices[i], name, &name_length, NULL, NULL, NULL, NULL, &help_length, &bind, &scope));
        CHECK(name_length == (int)strlen(name) + 1 && help_length > 1);
        CHECK(bind == MPI_T_BIND_NO_OBJECT && scope == MPI_T_SCOPE_READONLY);
        OK(MPI_T_cvar_get_index(name, &index));
        CHECK_EQ(index, i);
        name_length = 5;
        OK(MPI_T_cvar_get_info(i, name, &name_length, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
        CHECK_STR(name, "STAR");
    }
    CHECK_EQ(MPI_T_cvar_get_info(variables, 0, 0, 0, 0, 0, 0, 0, 0, 0), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQ(MPI_T_cvar_get_index("STARLING_NOTHING", &category), MPI_T_ERR_INVALID_NAME);
    OK(MPI_T_category_changed(&later));
    CHECK_EQ(later, stamp);
}

static void a_choice_is_an_enumeration(void) {
    char name[100];
    int index, count, value, item, length = sizeof name;
    MPI_Datatype type;
    MPI_T_enum choices;
    OK(MPI_T_cvar_get_index("STARLING_BTL", &index));
    OK(MPI_T_cvar_get_info(index, NULL, NULL, NULL, &type, &choices, NULL, NULL, NULL, NULL));
    MPI_T_cvar_handle handle = open_variable("STARLING_BTL", &count);
    CHECK(type == MPI_INT && count == 1);
    OK(MPI_T_cvar_read(handle, &value));
    OK(MPI_T_cvar_handle_free(&handle));
    OK(MPI_T_enum_get_info(choices, &count, NULL, NULL));
    CHECK_EQ(count, 4);
    OK(MPI_T_enum_get_item(choices, value, &item, name, &length));
    CHECK_EQ(item, value);
    CHECK_STR(name, "tcp");
    CHECK_EQ(MPI_T_enum_get_info(MPI_T_ENUM_NULL, &count, NULL, NULL), MPI_T_ERR_INVALID_HANDLE);
}

static void any_other_is_a_string(void) {
    char value[8];
    int count;
    MPI_T_cvar_handle handle = open_variable("STARLING_TCP_TIMEOUT", &count), freed = handle;
    CHECK_EQ(count, 3);
    OK(MPI_T_cvar_read(handle, value));
    CHECK_STR(value, getenv("STARLING_TCP_TIMEOUT") ? "45" : "30");
    CHECK_EQ(MPI_T_cvar_write(handle, "60"), MPI_T_ERR_CVAR_SET_NEVER);
    OK(MPI_T_cvar_handle_free(&handle));
    CHECK(handle == MPI_T_CVAR_HANDLE_NULL);
    CHECK_EQ(MPI_T_cvar_read(freed, value), MPI_T_ERR_INVALID_HANDLE);
}

int main(void) {
    int provided, count;
    CHECK_EQ(MPI_T_cvar_get_num(&count), MPI_T_ERR_NOT_INITIALIZED);
    OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided));
    OK(MPI_T_init_thread(MPI_THREAD_SERIALIZED, &provided));
    CHECK_EQ(provided, MPI_THREAD_SERIALIZED);
    OK(MPI_T_finalize());
    every_variable_is_described_and_in_a_category();
    a_choice_is_an_enumeration();
    OK(MPI_Init(NULL, NULL));
    OK(MPI_Finalize());
    any_other_is_a_string();
    OK(MPI_T_finalize());
    CHECK_EQ(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
}
