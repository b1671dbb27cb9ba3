// Buffers attached to the process, a communicator and a session.
// ranks: 1 2
#include "pattern.h"

enum { LEN = 2000000 };
static char space[LEN + MPI_BSEND_OVERHEAD];

static int bsend(MPI_Comm comm) {
    unsigned char *bytes = patterned(LEN, rank_in(WORLD));
    int code = MPI_Bsend(bytes, LEN, MPI_BYTE, next_rank(), 0, comm);
    free(memset(bytes, 0, LEN));
    return code;
}

static void receive(MPI_Comm comm) {
    unsigned char *bytes = malloc(LEN);
    OK(MPI_Recv(bytes, LEN, MPI_BYTE, previous_rank(), 0, comm, MPI_STATUS_IGNORE));
    check_pattern(bytes, 0, LEN, previous_rank());
    free(bytes);
}

static void of_the_process(void) {
    void *address;
    int size;
    FAILS(bsend(WORLD), MPI_ERR_BUFFER);
    OK(MPI_Buffer_attach(space, sizeof space));
    FAILS(MPI_Buffer_attach(space, sizeof space), MPI_ERR_BUFFER);
    OK(bsend(WORLD));
    FAILS(bsend(WORLD), MPI_ERR_BUFFER);
    OK(MPI_Barrier(WORLD));
    receive(WORLD);
    OK(MPI_Buffer_detach(&address, &size));
    CHECK(address == space && size == sizeof space);
}

#if MPI_VERSION >= 5
/* Each owner has the same four calls, in two widths. */
#define EXERCISE(comm, attach, flush, iflush, detach, ...)              \
    do {                                                                \
        void *address;                                                  \
        int size;                                                       \
        MPI_Count large_size;                                           \
        MPI_Request request;                                            \
        OK(attach(__VA_ARGS__ MPI_BUFFER_AUTOMATIC, 0));                \
        OK(bsend(comm)), OK(bsend(comm));                               \
        OK(iflush(__VA_ARGS__ & request));                              \
        receive(comm), receive(comm);                                   \
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));                      \
        OK(detach(__VA_ARGS__ & address, &size));                       \
        CHECK(address == MPI_BUFFER_AUTOMATIC);                         \
        OK(attach##_c(__VA_ARGS__ space, sizeof space));                \
        for (int round = 0; round < 2; round++) OK(bsend(comm)), receive(comm), OK(flush); \
        OK(detach##_c(__VA_ARGS__ & address, &large_size));             \
        CHECK(address == space && large_size == sizeof space);          \
    } while (0)

static void of_every_owner(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
    OK(MPI_Group_from_session_pset(session, "mpi://WORLD", &group));
    OK(MPI_Comm_create_from_group(group, "buffered", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
    EXERCISE(WORLD, MPI_Buffer_attach, MPI_Buffer_flush(), MPI_Buffer_iflush, MPI_Buffer_detach, );
    EXERCISE(comm, MPI_Comm_attach_buffer, MPI_Comm_flush_buffer(comm), MPI_Comm_iflush_buffer, MPI_Comm_detach_buffer, comm, );
    EXERCISE(comm, MPI_Session_attach_buffer, MPI_Session_flush_buffer(session), MPI_Session_iflush_buffer,
             MPI_Session_detach_buffer, session, );
    OK(MPI_Comm_free(&comm));
    OK(MPI_Group_free(&group));
    OK(MPI_Session_finalize(&session));
}
#endif

int main(void) {
    OK(MPI_Init(NULL, NULL));
    return_errors();
    of_the_process();
#if MPI_VERSION >= 5
    of_every_owner();
#endif
    OK(MPI_Finalize());
}
