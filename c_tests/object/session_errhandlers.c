// Error handlers of sessions, in a program that never calls MPI_Init.
// ranks: 1
#include "check.h"

static MPI_Session session;
static int last_code;

static void record(MPI_Session *from, int *code, ...) {
    CHECK(*from == session);
    last_code = *code;
}

int main(void) {
    MPI_Errhandler handler, got;
    MPI_Group group;
    OK(MPI_Session_create_errhandler(record, &handler));
    OK(MPI_Session_init(MPI_INFO_NULL, handler, &session));
    OK(MPI_Session_get_errhandler(session, &got));
    CHECK(got == handler);
    OK(MPI_Errhandler_free(&got));
    OK(MPI_Errhandler_free(&handler));

    FAILS(MPI_Group_from_session_pset(session, "no such set", &group), MPI_ERR_ARG);
    CHECK_EQ(last_code, MPI_ERR_ARG);
    OK(MPI_Session_call_errhandler(session, MPI_ERR_NAME));
    CHECK_EQ(last_code, MPI_ERR_NAME);
    OK(MPI_Session_set_errhandler(session, MPI_ERRORS_RETURN));
    OK(MPI_Session_call_errhandler(session, MPI_ERR_PORT));
    CHECK_EQ(last_code, MPI_ERR_NAME);
    OK(MPI_Session_finalize(&session));
}
