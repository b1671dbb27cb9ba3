// Open MPI's MPI_Session_set_info takes hints, and checks its session.
// ranks: 1
// abis: openmpi
#include "check.h"

// Open MPI 4's header is older than sessions.
#ifndef MPI_SESSION_NULL
typedef void *MPI_Session;
int MPI_Session_init(MPI_Info, MPI_Errhandler, MPI_Session *), MPI_Session_finalize(MPI_Session *);
int MPI_Session_set_info(MPI_Session, MPI_Info);
#endif

int main(void) {
    OK(MPI_Init(NULL, NULL));
    return_errors();
    MPI_Session session;
    MPI_Info info;
    OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "colour", "blue"));
    OK(MPI_Session_set_info(session, info));
    OK(MPI_Session_finalize(&session));
    CHECK(MPI_Session_set_info(session, info) != MPI_SUCCESS);
    OK(MPI_Finalize());
}
