// Messages that have queued up go straight to their receives one by one, yet a single probe finds the last of them.
// ranks: 1
// transports: sm
// unchecked: it relies on buffering
#include "pattern.h"

enum { MESSAGES = 6, LAST = MESSAGES - 1, MOST = 36000 };
static const int SIZES[] = {8, 6000, MOST};
static unsigned char bytes[MOST];

static unsigned long long unexpected_messages(void) {
    int index, count;
    unsigned long long value;
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
    OK(MPI_T_pvar_get_index("pml_unexpected_messages", MPI_T_PVAR_CLASS_LEVEL, &index));
    OK(MPI_T_pvar_session_create(&session));
    OK(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count));
    OK(MPI_T_pvar_read(session, handle, &value));
    OK(MPI_T_pvar_session_free(&session));
    return value;
}

static void queue_up(int len) {
    for (int tag = 0; tag < MESSAGES; tag++) OK(MPI_Send(bytes, len, MPI_BYTE, 0, tag, WORLD));
}

static void receive(int len, int tag) { OK(MPI_Recv(bytes, len, MPI_BYTE, MPI_ANY_SOURCE, tag, WORLD, MPI_STATUS_IGNORE)); }

static void none_is_copied_aside(int len) {
    queue_up(len);
    for (int tag = 0; tag < MESSAGES; tag++) {
        receive(len, tag);
        CHECK_EQ(unexpected_messages(), 0);
    }
}

static void a_probe_looks_past_a_receive(int len) {
    MPI_Request first;
    int is_found;
    queue_up(len);
    OK(MPI_Irecv(bytes, len, MPI_BYTE, 0, 0, WORLD, &first));
    OK(MPI_Iprobe(0, LAST, WORLD, &is_found, MPI_STATUS_IGNORE));
    CHECK(is_found);
    OK(MPI_Wait(&first, MPI_STATUS_IGNORE));
    for (int tag = 1; tag < MESSAGES; tag++) receive(len, tag);
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0}));
    for (int size = 0; size < LENGTH(SIZES); size++) {
        none_is_copied_aside(SIZES[size]);
        a_probe_looks_past_a_receive(SIZES[size]);
    }
    OK(MPI_T_finalize());
    OK(MPI_Finalize());
}
