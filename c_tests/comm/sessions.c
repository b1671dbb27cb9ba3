// Sessions, before, beside and after the world model.
// ranks: 1 3
// abis: standard mpich
// settings: WITH_WORLD=1
#include "works.h"

static void check_hint(MPI_Info *info, const char *key, const char *expected) {
    char value[64];
    int length = sizeof value, flag;
    OK(MPI_Info_get_string(*info, key, &length, value, &flag));
    CHECK(flag);
    CHECK_STR(value, expected);
    OK(MPI_Info_free(info));
}

static void list_psets(MPI_Session session) {
    char name[32] = "untouched";
    int count, length = 0;
    MPI_Info info;
    OK(MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count));
    CHECK_EQ(count, 2);
    OK(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, name));
    CHECK_EQ(length, sizeof "mpi://WORLD");
    CHECK_STR(name, "untouched");
    OK(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, name));
    CHECK_STR(name, "mpi://WORLD");
    length = 8;
    OK(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 1, &length, name));
    CHECK_STR(name, "mpi://S");
    FAILS(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 2, &length, name), MPI_ERR_ARG);
    OK(MPI_Session_get_pset_info(session, "mpi://SELF", &info));
    check_hint(&info, "mpi_size", "1");
}

static void join_halves(MPI_Comm all) {
    int rank = rank_in(all), size = size_of(all);
    MPI_Group first = every(all, 0, 0, 1), rest = every(all, 1, size - 1, 1);
    MPI_Comm inter;
    OK(MPI_Intercomm_create_from_groups(rank ? rest : first, rank ? 1 : 0, rank ? first : rest, rank ? 0 : 1, "halves",
                                        MPI_INFO_NULL, MPI_ERRORS_RETURN, &inter));
    CHECK_EQ(peer_count(inter), rank ? 1 : size - 1);
    check_and_free(&inter, rank ? rank - 1 : 0, rank ? size - 1 : 1);
    OK(MPI_Group_free(&first));
    OK(MPI_Group_free(&rest));
}

#if MPI_VERSION >= 5
static void split_by_pset(MPI_Comm all) {
    MPI_Info hints;
    MPI_Comm part;
    OK(MPI_Info_create(&hints));
    OK(MPI_Info_set(hints, "mpi_pset_name", "mpi://SELF"));
    OK(MPI_Comm_split_type(all, MPI_COMM_TYPE_RESOURCE_GUIDED, 0, hints, &part));
    check_and_free(&part, 0, 1);
    OK(MPI_Info_free(&hints));
}

/* Only a communicator of a session can be split by a process set. Frees the group. */
static void check_is_of_session(MPI_Group *group) {
    MPI_Comm comm;
    OK(MPI_Comm_create_from_group(*group, "again", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
    split_by_pset(comm);
    OK(MPI_Comm_free(&comm));
    OK(MPI_Group_free(group));
}

static void groups_keep_their_session(MPI_Comm all) {
    MPI_Group group;
    MPI_Win win;
    MPI_File file;
    OK(MPI_Comm_group(all, &group));
    check_is_of_session(&group);

    OK(MPI_Win_create_dynamic(MPI_INFO_NULL, all, &win));
    OK(MPI_Win_get_group(win, &group));
    check_is_of_session(&group);
    OK(MPI_Win_free(&win));

    OK(MPI_File_open(all, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    OK(MPI_File_get_group(file, &group));
    check_is_of_session(&group);
    OK(MPI_File_close(&file));
}
#endif

static void use_a_session(const char *thread_level) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm all;
    MPI_Info info;
    int rank, size;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "thread_level", thread_level));
    OK(MPI_Session_init(info, MPI_ERRORS_RETURN, &session));
    OK(MPI_Info_free(&info));
    OK(MPI_Session_get_info(session, &info));
    check_hint(&info, "thread_level", thread_level);
    list_psets(session);
    FAILS(MPI_Group_from_session_pset(session, "mpi://TEAPOT", &group), MPI_ERR_ARG);

    OK(MPI_Group_from_session_pset(session, "mpi://WORLD", &group));
    OK(MPI_Group_rank(group, &rank));
    OK(MPI_Group_size(group, &size));
    OK(MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_RETURN, &all));
    FAILS(MPI_Send(NULL, 0, MPI_INT, size, 0, all), MPI_ERR_RANK);
    if (size > 1) join_halves(all);
#if MPI_VERSION >= 5
    split_by_pset(all);
    groups_keep_their_session(all);
#endif
    check_and_free(&all, rank, size);
    OK(MPI_Group_free(&group));
    OK(MPI_Session_finalize(&session));
    CHECK(session == MPI_SESSION_NULL);
}

int main(void) {
    int is_initialized;
    use_a_session("MPI_THREAD_SINGLE");
    use_a_session("MPI_THREAD_MULTIPLE");
    OK(MPI_Initialized(&is_initialized));
    CHECK(!is_initialized);
    if (getenv("WITH_WORLD")) {
        OK(MPI_Init(NULL, NULL));
        use_a_session("MPI_THREAD_SERIALIZED");
        check_works(MPI_COMM_WORLD);
        OK(MPI_Finalize());
        use_a_session("MPI_THREAD_FUNNELED");
    }
}
