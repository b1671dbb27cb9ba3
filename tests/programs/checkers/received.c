// Branches on data that has arrived in fresh memory by each path. With an argument, undefined bytes go first.
#include "check.h"
#include <unistd.h>

static int rank, size;

static char *filled(int length) {
    return memset(malloc(length), 7, length);
}

static void look_at(const char *data, int length) {
    for (int at = 0; at < length; at += 61) CHECK_EQ(data[at], 7);
}

static void verify(char *data, int length) {
    look_at(data, length);
    free(data);
}

// As a struct's padding does, these leave undefined bytes in shared memory, where peers write next.
static void send_undefined(int length) {
    char *out = malloc(length), *in = malloc(length * size);
    *out = 0;
    if (rank == 0) OK(MPI_Send(out, length, MPI_BYTE, 1, 0, MPI_COMM_WORLD));
    if (rank == 1) OK(MPI_Recv(in, length, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    OK(MPI_Bcast(out, length, MPI_BYTE, 0, MPI_COMM_WORLD));
    OK(MPI_Allgather(out, length, MPI_BYTE, in, length, MPI_BYTE, MPI_COMM_WORLD));
    free(out), free(in);
}

static void messages(int length) {
    char *out = filled(length), *in;
    for (int from = 1; from >= 0; from--) {
        if (rank == from) OK(MPI_Send(out, length, MPI_BYTE, !from, 0, MPI_COMM_WORLD));
        if (rank != !from) continue;
        OK(MPI_Recv(in = malloc(length), length, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        verify(in, length);
    }
    // A sender writes into the buffer of a receiver that has gone to compute.
    if (rank == 0) OK(MPI_Send(out, length, MPI_BYTE, 1, 0, MPI_COMM_WORLD));
    if (rank == 1) {
        MPI_Request request;
        int is_done;
        OK(MPI_Probe(0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        OK(MPI_Irecv(in = malloc(length), length, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request));
        OK(MPI_Test(&request, &is_done, MPI_STATUS_IGNORE));
        usleep(20000);
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        verify(in, length);
    }
    free(out);
}

static void collectives(int length) {
    char *out = filled(length * size), *in = rank == 1 ? filled(length) : malloc(length);
    OK(MPI_Bcast(in, length, MPI_BYTE, 1, MPI_COMM_WORLD));
    verify(in, length);
    OK(MPI_Allreduce(out, in = malloc(length), length, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD));
    verify(in, length);
    OK(MPI_Alltoall(out, length, MPI_BYTE, in = malloc(length * size), length, MPI_BYTE, MPI_COMM_WORLD));
    verify(in, length * size);
    free(out);
}

static void one_sided(int length, int is_dynamic) {
    char *out = filled(length), *exposed = malloc(length), *in = malloc(length);
    int next = (rank + 1) % size;
    MPI_Aint start = 0, starts[size];
    MPI_Win win;
    if (is_dynamic) {
        OK(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win));
        OK(MPI_Win_attach(win, exposed, length));
        OK(MPI_Get_address(exposed, &start));
    } else {
        OK(MPI_Win_create(exposed, length, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    }
    OK(MPI_Allgather(&start, 1, MPI_AINT, starts, 1, MPI_AINT, MPI_COMM_WORLD));
    OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win));
    OK(MPI_Put(out, length, MPI_BYTE, next, starts[next], length, MPI_BYTE, win));
    OK(MPI_Win_flush(next, win));
    OK(MPI_Get(in, length, MPI_BYTE, next, starts[next], length, MPI_BYTE, win));
    OK(MPI_Win_unlock(next, win));
    OK(MPI_Win_free(&win));
    verify(exposed, length), verify(in, length), free(out);
}

// Undefined bytes are put in a peer's window and stored in this rank's own, before defined ones arrive there.
static void overwrite_undefined(int length, int is_allocated) {
    char *out = filled(length), *undefined = malloc(length), *exposed;
    int next = (rank + 1) % size;
    MPI_Win win;
    *undefined = 0;
    if (is_allocated) OK(MPI_Win_allocate(length, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &win));
    else OK(MPI_Win_create(exposed = malloc(length), length, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    for (int is_passive = 0; is_passive < 2; is_passive++) {
        memcpy(exposed, undefined, length);
        for (int is_defined = 0; is_defined < 2; is_defined++) {
            OK(MPI_Barrier(MPI_COMM_WORLD));
            OK(is_passive ? MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win) : MPI_Win_fence(0, win));
            OK(MPI_Put(is_defined ? out : undefined, length, MPI_BYTE, next, 0, length, MPI_BYTE, win));
            OK(is_passive ? MPI_Win_unlock(next, win) : MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
        }
        OK(MPI_Barrier(MPI_COMM_WORLD));
        look_at(exposed, length);
    }
    OK(MPI_Win_free(&win));
    free(out), free(undefined), free(is_allocated ? NULL : exposed);
}

int main(int argc, char **argv) {
    OK(MPI_Init(&argc, &argv));
    rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    for (int length = 4; length <= 1 << 20; length *= 8) {
        if (argc > 1) send_undefined(length);
        messages(length);
        collectives(length);
    }
    for (int is_dynamic = 0; is_dynamic < 2; is_dynamic++) one_sided(8, is_dynamic), one_sided(1 << 18, is_dynamic);
    for (int is_allocated = 0; argc > 1 && is_allocated < 2; is_allocated++)
        overwrite_undefined(8, is_allocated), overwrite_undefined(1 << 18, is_allocated);
    OK(MPI_Finalize());
}
