// Every send mode in its blocking, nonblocking and persistent form, with int counts and with large ones.
// ranks: 1 2 3
#include "pattern.h"

enum { LEN = 100000 };
static unsigned char *out, *in;
static MPI_Request recv, send;

static void expect(void) {
    memset(in, 0, LEN);
    OK(MPI_Irecv(in, LEN, MPI_BYTE, previous_rank(), 1, WORLD, &recv));
    OK(MPI_Barrier(WORLD));
}

static void got(void) {
    MPI_Status status;
    OK(MPI_Wait(&recv, &status));
    OK(MPI_Wait(&send, MPI_STATUS_IGNORE));
    CHECK_STATUS(status, previous_rank(), 1, LEN);
    check_pattern(in, 0, LEN, previous_rank());
}

static void start_twice(MPI_Request *request, int is_recv) {
    for (int round = 0; round < 2; round++) {
        if (!is_recv) expect();
        OK(round ? MPI_Startall(1, request) : MPI_Start(request));
        FAILS(MPI_Start(request), MPI_ERR_REQUEST);
        if (is_recv) OK(MPI_Send(out, LEN, MPI_BYTE, next_rank(), 1, WORLD));
        got();
        CHECK(*request != MPI_REQUEST_NULL);
    }
    OK(MPI_Request_free(request));
}

#define OUT out, LEN, MPI_BYTE, next_rank(), 1
#define IN in, LEN, MPI_BYTE, previous_rank(), 1
#define REPLACE memcpy(in, out, LEN), LEN, MPI_BYTE, next_rank(), 1, previous_rank(), 1
#define MODE(blocking, nonblocking, persistent)                \
    (expect(), OK(blocking(OUT, WORLD)), got(),                \
     expect(), OK(nonblocking(OUT, WORLD, &send)), got(),      \
     OK(persistent(OUT, WORLD, &send)), start_twice(&send, 0))

#define ALL_FORMS(c)                                                                 \
    MODE(MPI_Send##c, MPI_Isend##c, MPI_Send_init##c);                               \
    MODE(MPI_Ssend##c, MPI_Issend##c, MPI_Ssend_init##c);                            \
    MODE(MPI_Rsend##c, MPI_Irsend##c, MPI_Rsend_init##c);                            \
    MODE(MPI_Bsend##c, MPI_Ibsend##c, MPI_Bsend_init##c);                            \
    OK(MPI_Recv_init##c(IN, WORLD, &recv)), start_twice(&recv, 1);                   \
    OK(MPI_Irecv##c(IN, WORLD, &recv)), OK(MPI_Send(OUT, WORLD)), got();             \
    OK(MPI_Isend(OUT, WORLD, &send)), OK(MPI_Recv##c(IN, WORLD, &status)), landed(); \
    OK(MPI_Sendrecv##c(OUT, IN, WORLD, &status)), landed();                          \
    OK(MPI_Sendrecv_replace##c(REPLACE, WORLD, &status)), landed()

static MPI_Status status;

static void landed(void) {
    OK(MPI_Wait(&send, MPI_STATUS_IGNORE));
    CHECK_STATUS(status, previous_rank(), 1, LEN);
    check_pattern(in, 0, LEN, previous_rank());
    memset(in, 0, LEN);
}

static void a_synchronous_send_waits_for_its_receive(void) {
    int flag;
    OK(MPI_Issend(NULL, 0, MPI_BYTE, next_rank(), 2, WORLD, &send));
    OK(MPI_Barrier(WORLD));
    OK(MPI_Test(&send, &flag, MPI_STATUS_IGNORE));
    CHECK(!flag);
    OK(MPI_Barrier(WORLD));
    OK(MPI_Recv(NULL, 0, MPI_BYTE, previous_rank(), 2, WORLD, MPI_STATUS_IGNORE));
    OK(MPI_Wait(&send, MPI_STATUS_IGNORE));
}

/* There are more of them than a queue has slots, for the messages and for their answers. */
static void a_flood_of_synchronous_sends_is_released(void) {
    enum { COUNT = 1000 };
    static MPI_Request sends[COUNT];
    static int numbers[COUNT];
    for (int i = 0; i < COUNT; i++) {
        numbers[i] = i;
        OK(MPI_Issend(&numbers[i], 1, MPI_INT, next_rank(), 3, WORLD, &sends[i]));
    }
    for (int i = 0, number; i < COUNT; i++) {
        OK(MPI_Recv(&number, 1, MPI_INT, previous_rank(), 3, WORLD, MPI_STATUS_IGNORE));
        CHECK_EQ(number, i);
    }
    OK(MPI_Waitall(COUNT, sends, MPI_STATUSES_IGNORE));
}

static void persistent_with_nobody(void) {
    MPI_Request both[2];
    MPI_Status statuses[2];
    OK(MPI_Recv_init(in, 1, MPI_BYTE, MPI_PROC_NULL, 0, WORLD, &both[0]));
    OK(MPI_Send_init(out, 1, MPI_BYTE, MPI_PROC_NULL, 0, WORLD, &both[1]));
    for (int round = 0, flag; round < 2; round++) {
        OK(MPI_Startall(2, both));
        OK(MPI_Testall(2, both, &flag, statuses));
        CHECK(flag);
        CHECK_STATUS(statuses[0], MPI_PROC_NULL, MPI_ANY_TAG, 0);
    }
    for (int i = 0; i < 2; i++) OK(MPI_Request_free(&both[i]));
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    return_errors();
    out = patterned(LEN, rank_in(WORLD)), in = malloc(LEN), send = MPI_REQUEST_NULL;
    static char space[4 * (LEN + MPI_BSEND_OVERHEAD)];
    OK(MPI_Buffer_attach(space, sizeof space));
    ALL_FORMS();
#if MPI_VERSION >= 4
    ALL_FORMS(_c);
    OK(MPI_Isendrecv(OUT, IN, WORLD, &recv)), got();
    OK(MPI_Isendrecv_c(OUT, IN, WORLD, &recv)), got();
    OK(MPI_Isendrecv_replace(REPLACE, WORLD, &recv)), got();
    OK(MPI_Isendrecv_replace_c(REPLACE, WORLD, &recv)), got();
    MPI_Message message;
    OK(MPI_Isend(OUT, WORLD, &send)), OK(MPI_Mprobe(previous_rank(), 1, WORLD, &message, &status));
    OK(MPI_Mrecv_c(in, LEN, MPI_BYTE, &message, &status)), landed();
    OK(MPI_Isend(OUT, WORLD, &send)), OK(MPI_Mprobe(previous_rank(), 1, WORLD, &message, &status));
    OK(MPI_Imrecv_c(in, LEN, MPI_BYTE, &message, &recv)), got();
#endif
    a_synchronous_send_waits_for_its_receive();
    a_flood_of_synchronous_sends_is_released();
    persistent_with_nobody();
    OK(MPI_Finalize());
    free(out), free(in);
}
