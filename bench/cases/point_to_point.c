/* The ways in which programs pass messages. Ranks work in pairs, or in a ring; the argument is a message's bytes. */
#include "timing.h"
#include <stdlib.h>

#define PARTNER (rank ^ 1)
#define NEXT ((rank + 1) % size)
#define PREVIOUS ((rank + size - 1) % size)
#define IGNORE MPI_STATUS_IGNORE
enum { WINDOW = 16 };

typedef void Half(long bytes);

static void send_plainly(long bytes) { MPI_Send(out, bytes, MPI_BYTE, PARTNER, 0, WORLD); }
static void send_synchronously(long bytes) { MPI_Ssend(out, bytes, MPI_BYTE, PARTNER, 0, WORLD); }
static void receive_plainly(long bytes) { MPI_Recv(in, bytes, MPI_BYTE, PARTNER, 0, WORLD, IGNORE); }
static void receive_any(long bytes) { MPI_Recv(in, bytes, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE); }

static void send_buffered(long bytes) {
    static void *buffer;
    if (!buffer) MPI_Buffer_attach(buffer = malloc(ARENA), ARENA);
    MPI_Bsend(out, bytes, MPI_BYTE, PARTNER, 0, WORLD);
}

static void send_and_wait(long bytes) {
    MPI_Request request;
    MPI_Isend(out, bytes, MPI_BYTE, PARTNER, 0, WORLD, &request);
    MPI_Wait(&request, IGNORE);
}

static void receive_and_wait(long bytes) {
    MPI_Request request;
    MPI_Irecv(in, bytes, MPI_BYTE, PARTNER, 0, WORLD, &request);
    MPI_Wait(&request, IGNORE);
}

static void send_and_test(long bytes) {
    MPI_Request request;
    MPI_Isend(out, bytes, MPI_BYTE, PARTNER, 0, WORLD, &request);
    for (int is_done = 0; !is_done;) MPI_Test(&request, &is_done, IGNORE);
}

static void receive_and_test(long bytes) {
    MPI_Request request;
    MPI_Irecv(in, bytes, MPI_BYTE, PARTNER, 0, WORLD, &request);
    for (int is_done = 0; !is_done;) MPI_Test(&request, &is_done, IGNORE);
}

static void probe_and_receive(long bytes) {
    MPI_Probe(PARTNER, 0, WORLD, IGNORE);
    receive_plainly(bytes);
}

static void poll_and_receive(long bytes) {
    MPI_Message message;
    for (int is_here = 0; !is_here;) MPI_Improbe(MPI_ANY_SOURCE, 0, WORLD, &is_here, &message, IGNORE);
    MPI_Mrecv(in, bytes, MPI_BYTE, &message, IGNORE);
}

static void pass(int is_sender, Half *send, Half *receive, long bytes, long step) {
    if (is_sender) {
        stamp(out, bytes, step);
        send(bytes);
    } else {
        receive(bytes);
        check(in, bytes, step);
    }
}

/* Nothing holds the sender of a flow back. */
#define FLOW_AND_ECHO(name, send, receive)                                                                            \
    static void flow_##name(long bytes, long step) { pass(rank % 2 == 0, send, receive, bytes, step); }               \
    static void echo_##name(long bytes, long step) {                                                                  \
        flow_##name(bytes, step);                                                                                     \
        pass(rank % 2 == 1, send, receive, bytes, step);                                                              \
    }
FLOW_AND_ECHO(plain, send_plainly, receive_plainly)
FLOW_AND_ECHO(any, send_plainly, receive_any)
FLOW_AND_ECHO(ssend, send_synchronously, receive_plainly)
FLOW_AND_ECHO(wait, send_and_wait, receive_and_wait)
FLOW_AND_ECHO(test, send_and_test, receive_and_test)
FLOW_AND_ECHO(probe, send_plainly, probe_and_receive)
FLOW_AND_ECHO(improbe, send_plainly, poll_and_receive)

static void echo_bsend(long bytes, long step) {
    for (int turn = 0; turn < 2; turn++) pass(rank % 2 == turn, send_buffered, receive_plainly, bytes, step);
}

static void shift(long bytes, long step) {
    stamp(out, bytes, step);
    MPI_Sendrecv(out, bytes, MPI_BYTE, NEXT, 0, in, bytes, MPI_BYTE, PREVIOUS, 0, WORLD, IGNORE);
    check(in, bytes, step);
}

static void shift_in_place(long bytes, long step) {
    stamp(in, bytes, step + rank);
    MPI_Sendrecv_replace(in, bytes, MPI_BYTE, NEXT, 0, PREVIOUS, 0, WORLD, IGNORE);
    check(in, bytes, step + PREVIOUS);
}

static void halo(long bytes, long step) {
    MPI_Request requests[4];
    stamp(out, bytes, step), stamp(out + bytes, bytes, step);
    MPI_Irecv(in, bytes, MPI_BYTE, PREVIOUS, 0, WORLD, &requests[0]);
    MPI_Irecv(in + bytes, bytes, MPI_BYTE, NEXT, 1, WORLD, &requests[1]);
    MPI_Isend(out, bytes, MPI_BYTE, NEXT, 0, WORLD, &requests[2]);
    MPI_Isend(out + bytes, bytes, MPI_BYTE, PREVIOUS, 1, WORLD, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    check(in, 2 * bytes, step);
}

/* As LAMMPS does it. */
static void post_send_wait(long bytes, long step) {
    MPI_Request request;
    stamp(out, bytes, step);
    MPI_Irecv(in, bytes, MPI_BYTE, PREVIOUS, 0, WORLD, &request);
    MPI_Send(out, bytes, MPI_BYTE, NEXT, 0, WORLD);
    MPI_Wait(&request, IGNORE);
    check(in, bytes, step);
}

static void persistent(long bytes, long step) {
    static MPI_Request requests[2];
    static long made_for;
    if (made_for != bytes) {
        for (int i = 0; made_for && i < 2; i++) MPI_Request_free(&requests[i]);
        MPI_Recv_init(in, bytes, MPI_BYTE, PREVIOUS, 0, WORLD, &requests[0]);
        MPI_Send_init(out, bytes, MPI_BYTE, NEXT, 0, WORLD, &requests[1]);
        made_for = bytes;
    }
    stamp(out, bytes, step);
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    check(in, bytes, step);
}

static void both_ways(long bytes, long step) {
    MPI_Request requests[2 * WINDOW];
    stamp(out, bytes, step);
    for (int i = 0; i < WINDOW; i++) MPI_Irecv(in + i * bytes, bytes, MPI_BYTE, PARTNER, 0, WORLD, &requests[i]);
    for (int i = 0; i < WINDOW; i++) MPI_Isend(out, bytes, MPI_BYTE, PARTNER, 0, WORLD, &requests[WINDOW + i]);
    for (int i = 0; i < 2 * WINDOW; i++) MPI_Waitany(2 * WINDOW, requests, &(int){0}, IGNORE);
    check(in, WINDOW * bytes, step);
}

/* The messages are there before their receives. */
static void unexpected(long bytes, long step) {
    MPI_Request requests[WINDOW];
    stamp(out, bytes, step);
    for (int tag = 0; tag < WINDOW; tag++) MPI_Isend(out, bytes, MPI_BYTE, PARTNER, tag, WORLD, &requests[tag]);
    MPI_Barrier(WORLD);
    for (int tag = WINDOW - 1; tag >= 0; tag--) MPI_Recv(in, bytes, MPI_BYTE, PARTNER, tag, WORLD, IGNORE);
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    check(in, bytes, step);
}

/* Every other block of that many bytes. */
static void shift_blocks(long block, long bytes, long step) {
    static MPI_Datatype type;
    static long made_for[2];
    if (block > bytes) block = bytes;
    if (made_for[0] != block || made_for[1] != bytes) {
        if (made_for[0]) MPI_Type_free(&type);
        MPI_Type_vector(bytes / block, block, 2 * block, MPI_BYTE, &type);
        MPI_Type_commit(&type);
        made_for[0] = block, made_for[1] = bytes;
    }
    long span = bytes / block * 2 * block - block;
    stamp(out, span, step);
    MPI_Sendrecv(out, 1, type, NEXT, 0, in, 1, type, PREVIOUS, 0, WORLD, IGNORE);
    check(in, span, step);
}

static void blocks_24(long bytes, long step) { shift_blocks(24, bytes, step); }
static void blocks_1000(long bytes, long step) { shift_blocks(1000, bytes, step); }

static void records(long bytes, long step) {
    enum { RECORD = 40 };
    static MPI_Datatype type = MPI_DATATYPE_NULL;
    if (type == MPI_DATATYPE_NULL) {
        MPI_Datatype fields[] = {MPI_INT, MPI_DOUBLE, MPI_CHAR, MPI_FLOAT};
        MPI_Type_create_struct(4, (int[]){1, 3, 1, 1}, (MPI_Aint[]){0, 8, 32, 36}, fields, &type);
        MPI_Type_commit(&type);
    }
    long count = (bytes + RECORD - 1) / RECORD;
    stamp(out, count * RECORD, step);
    MPI_Sendrecv(out, count, type, NEXT, 0, in, count, type, PREVIOUS, 0, WORLD, IGNORE);
    check(in, count * RECORD, step);
}

const struct Case POINT_TO_POINT[] = {
    {"flow", flow_plain, 8, 1},
    {"flow-any", flow_any, 8, 1},
    {"flow-ssend", flow_ssend, 8, 1},
    {"flow-wait", flow_wait, 8, 1},
    {"flow-test", flow_test, 8, 1},
    {"flow-probe", flow_probe, 8, 1},
    {"flow-improbe", flow_improbe, 8, 1},
    {"echo", echo_plain, 8, 2},
    {"echo-any", echo_any, 8, 2},
    {"echo-ssend", echo_ssend, 8, 2},
    {"echo-bsend", echo_bsend, 8, 2},
    {"echo-wait", echo_wait, 8, 2},
    {"echo-test", echo_test, 8, 2},
    {"echo-probe", echo_probe, 8, 2},
    {"echo-improbe", echo_improbe, 8, 2},
    {"shift", shift, 8, 1},
    {"shift-in-place", shift_in_place, 8, 1},
    {"halo", halo, 8, 1},
    {"post-send-wait", post_send_wait, 8, 1},
    {"persistent", persistent, 8, 1},
    {"both-ways", both_ways, 8, WINDOW},
    {"unexpected", unexpected, 8, WINDOW},
    {"blocks-24", blocks_24, 8, 1},
    {"blocks-1000", blocks_1000, 8, 1},
    {"records", records, 8, 1},
    {0},
};
