// Performance variables follow real traffic, and each session keeps its own counts.
// ranks: 2
#include "check.h"

static MPI_T_pvar_session session;

static MPI_T_pvar_handle open_variable(const char *name, int class) {
    int index, count, told_class, read_only, continuous;
    MPI_Datatype type;
    MPI_T_pvar_handle handle;
    OK(MPI_T_pvar_get_index(name, class, &index));
    OK(MPI_T_pvar_get_info(index, 0, 0, 0, &told_class, &type, 0, 0, 0, 0, &read_only, &continuous, 0));
    CHECK(told_class == class && type == MPI_UNSIGNED_LONG_LONG);
    CHECK(read_only == (class == MPI_T_PVAR_CLASS_LEVEL) && continuous == read_only);
    OK(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count));
    CHECK_EQ(count, 1);
    return handle;
}

static unsigned long long value_of(MPI_T_pvar_handle handle) {
    unsigned long long value;
    OK(MPI_T_pvar_read(session, handle, &value));
    return value;
}

static void swap_long_messages(void) {
    static char sent[1 << 22], received[1 << 22];
    int peer = 1 - rank_in(MPI_COMM_WORLD);
    OK(MPI_Sendrecv(sent, sizeof sent, MPI_CHAR, peer, 0, received, sizeof received, MPI_CHAR, peer, 0,
                    MPI_COMM_WORLD, MPI_STATUS_IGNORE));
}

static void a_level_shows_the_present(void) {
    MPI_T_pvar_handle posted = open_variable("pml_posted_receives", MPI_T_PVAR_CLASS_LEVEL);
    MPI_Request requests[3];
    for (int tag = 0; tag < 3; tag++) OK(MPI_Irecv(NULL, 0, MPI_INT, 0, tag, MPI_COMM_SELF, &requests[tag]));
    CHECK_EQ(value_of(posted), 3);
    for (int tag = 0; tag < 3; tag++) {
        OK(MPI_Send(NULL, 0, MPI_INT, 0, tag, MPI_COMM_SELF));
        OK(MPI_Wait(&requests[tag], MPI_STATUS_IGNORE));
    }
    CHECK_EQ(value_of(posted), 0);
    CHECK_EQ(MPI_T_pvar_stop(session, posted), MPI_T_ERR_PVAR_NO_STARTSTOP);
    CHECK_EQ(MPI_T_pvar_reset(session, posted), MPI_T_ERR_PVAR_NO_WRITE);
}

static void a_counter_runs_while_started(void) {
    MPI_T_pvar_handle sends = open_variable("pml_rendezvous_sends", MPI_T_PVAR_CLASS_COUNTER);
    unsigned long long value = 40;
    swap_long_messages();
    CHECK_EQ(value_of(sends), 0);
    OK(MPI_T_pvar_start(session, sends));
    swap_long_messages();
    CHECK_EQ(value_of(sends), 1);
    OK(MPI_T_pvar_write(session, sends, &value));
    swap_long_messages();
    OK(MPI_T_pvar_readreset(session, sends, &value));
    CHECK_EQ(value, 41);
    swap_long_messages();
    OK(MPI_T_pvar_stop(session, MPI_T_PVAR_ALL_HANDLES));
    swap_long_messages();
    CHECK_EQ(value_of(sends), 1);
    OK(MPI_T_pvar_reset(session, sends));
    CHECK_EQ(value_of(sends), 0);

    MPI_T_pvar_session other;
    OK(MPI_T_pvar_session_create(&other));
    CHECK_EQ(MPI_T_pvar_read(other, sends, &value), MPI_T_ERR_INVALID_HANDLE);
    OK(MPI_T_pvar_session_free(&other));
    CHECK_EQ(MPI_T_pvar_read(other, sends, &value), MPI_T_ERR_INVALID_SESSION);
    OK(MPI_T_pvar_handle_free(session, &sends));
    CHECK(sends == MPI_T_PVAR_HANDLE_NULL);
}

int main(void) {
    int provided, variables, category, members, indices[2] = {-1, -1};
    OK(MPI_Init(NULL, NULL));
    OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided));
    OK(MPI_T_pvar_get_num(&variables));
    OK(MPI_T_category_get_index("pml", &category));
    OK(MPI_T_category_get_info(category, NULL, NULL, NULL, NULL, NULL, &members, NULL));
    OK(MPI_T_category_get_pvars(category, 1, indices));
    CHECK(members == variables && indices[0] == 0 && indices[1] == -1);

    OK(MPI_T_pvar_session_create(&session));
    a_level_shows_the_present();
    a_counter_runs_while_started();
    OK(MPI_T_pvar_session_free(&session));
    OK(MPI_T_finalize());
    OK(MPI_Finalize());
}
