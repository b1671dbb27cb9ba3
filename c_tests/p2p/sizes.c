// Messages on both sides of every protocol threshold, expected and unexpected, whole and truncated, with and without gaps.
// ranks: 1 2 3
// unchecked: it relies on buffering
#include "pattern.h"

static const int SIZES[] = {0, 1, 7, 32, 33, 64, 100, 2047, 4096, 4097, 8192, 8193, 32768, 32769,
                            40000, 65536, 65537, 262144, 300001, 1048577, 3000000};

enum Order { RECEIVE_FIRST, SEND_FIRST };

static void exchange(int len, int room, enum Order order, int synchronous) {
    unsigned char *out = patterned(len, rank_in(WORLD)), *in = patterned(room + 1, -1);
    MPI_Request send, recv;
    MPI_Status status;
    if (order == RECEIVE_FIRST) {
        OK(MPI_Irecv(in, room, MPI_BYTE, previous_rank(), 5, WORLD, &recv));
        OK(MPI_Barrier(WORLD));
    }
    OK((synchronous ? MPI_Issend : MPI_Isend)(out, len, MPI_BYTE, next_rank(), 5, WORLD, &send));
    if (order == SEND_FIRST) {
        OK(MPI_Probe(previous_rank(), 5, WORLD, &status));
        CHECK_STATUS(status, previous_rank(), 5, len);
        OK(MPI_Irecv(in, room, MPI_BYTE, previous_rank(), 5, WORLD, &recv));
    }
    int kept = len < room ? len : room;
    FAILS(MPI_Wait(&recv, &status), len > room ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    CHECK_STATUS(status, previous_rank(), 5, kept);
    OK(MPI_Wait(&send, MPI_STATUS_IGNORE));
    check_pattern(in, 0, kept, previous_rank());
    check_pattern(in, kept, room + 1, -1);
    free(out), free(in);
}

static void with_gaps(int len) {
    MPI_Datatype every_third;
    OK(MPI_Type_vector(len, 1, 3, MPI_BYTE, &every_third));
    OK(MPI_Type_commit(&every_third));
    unsigned char *out = patterned(len, 1), *spread = patterned(3 * len, 2), *in = patterned(len, 3);
    OK(MPI_Sendrecv(out, len, MPI_BYTE, next_rank(), 0, spread, 1, every_third, previous_rank(), 0, WORLD, MPI_STATUS_IGNORE));
    OK(MPI_Sendrecv_replace(spread, 1, every_third, next_rank(), 0, previous_rank(), 0, WORLD, MPI_STATUS_IGNORE));
    for (int i = 0; i < 3 * len; i++) CHECK_EQ(spread[i], i % 3 ? pattern_at(i, 2) : pattern_at(i / 3, 1));
    OK(MPI_Sendrecv(spread, 1, every_third, next_rank(), 0, in, len, MPI_BYTE, previous_rank(), 0, WORLD, MPI_STATUS_IGNORE));
    check_pattern(in, 0, len, 1);
    OK(MPI_Type_free(&every_third));
    free(out), free(spread), free(in);
}

static void one_way(int len, int room) {
    unsigned char *bytes = patterned(len, rank_in(WORLD));
    if (rank_in(WORLD) > 0) {
        FAILS(MPI_Recv(bytes, room, MPI_BYTE, previous_rank(), 0, WORLD, MPI_STATUS_IGNORE), len > room ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
        check_pattern(bytes, 0, room, 0);
        check_pattern(bytes, room, len, rank_in(WORLD));
    }
    if (next_rank() > 0) OK(MPI_Send(bytes, len, MPI_BYTE, next_rank(), 0, WORLD));
    free(bytes);
}

static void both_send_64_KiB_first(void) {
    unsigned char *bytes = patterned(65536, rank_in(WORLD));
    OK(MPI_Send(bytes, 65536, MPI_BYTE, next_rank(), 0, WORLD));
    OK(MPI_Recv(bytes, 65536, MPI_BYTE, previous_rank(), 0, WORLD, MPI_STATUS_IGNORE));
    check_pattern(bytes, 0, 65536, previous_rank());
    free(bytes);
}

/* There are more of them than cells, so messages of one length take different ways. */
static void a_burst_keeps_its_order(int len) {
    enum { BURST = 40 };
    unsigned char *out[BURST], *in = patterned(len, -1);
    MPI_Request sends[BURST];
    for (int i = 0; i < BURST; i++) {
        out[i] = patterned(len, i);
        OK(MPI_Isend(out[i], len, MPI_BYTE, next_rank(), 0, WORLD, &sends[i]));
    }
    for (int i = 0; i < BURST; i++) {
        OK(MPI_Recv(in, len, MPI_BYTE, previous_rank(), 0, WORLD, MPI_STATUS_IGNORE));
        check_pattern(in, 0, len, i);
    }
    OK(MPI_Waitall(BURST, sends, MPI_STATUSES_IGNORE));
    for (int i = 0; i < BURST; i++) free(out[i]);
    free(in);
}

enum Welcome { BLOCKING, POSTED, PROBED, SCATTERED, CUT_SHORT, WELCOMES };

/* A reply has a cell to go on, where its receiver may find it half written. */
static void a_rally_arrives_whole(int len) {
    int rank = rank_in(WORLD), other = rank ^ 1;
    MPI_Datatype every_other;
    OK(MPI_Type_vector(len, 1, 2, MPI_BYTE, &every_other));
    OK(MPI_Type_commit(&every_other));
    unsigned char *out = malloc(len), *in = malloc(2 * len);
    for (int turn = 0; turn < 40 * WELCOMES && other < size_of(WORLD); turn++) {
        enum Welcome welcome = turn / 8 % WELCOMES;
        int room = welcome == CUT_SHORT ? len - 1 : len, step = welcome == SCATTERED ? 2 : 1;
        MPI_Request request;
        MPI_Status status;
        if (turn % 2 == rank % 2) {
            memset(out, turn, len);
            OK((turn % 8 < 4 ? MPI_Send : MPI_Ssend)(out, len, MPI_BYTE, other, 0, WORLD));
            continue;
        }
        if (welcome == PROBED) OK(MPI_Probe(other, 0, WORLD, &status));
        if (welcome == POSTED) OK(MPI_Irecv(in, len, MPI_BYTE, other, 0, WORLD, &request));
        int code = welcome == POSTED      ? MPI_Wait(&request, &status)
                   : welcome == SCATTERED ? MPI_Recv(in, 1, every_other, other, 0, WORLD, &status)
                                          : MPI_Recv(in, room, MPI_BYTE, other, 0, WORLD, &status);
        FAILS(code, room < len ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
        CHECK_STATUS(status, other, 0, room);
        for (int at = 0; at < room; at++) CHECK_EQ(in[at * step], turn);
    }
    OK(MPI_Type_free(&every_other));
    free(out), free(in);
}

/* Short messages are taken from a queue in runs, which longer ones and those in the ping-pong line interrupt. */
static void a_stream_keeps_its_order(void) {
    enum { COUNT = 700, ROOM = 40 };
    static unsigned char in[COUNT][ROOM];
    static MPI_Request receives[COUNT];
    static MPI_Status statuses[COUNT];
    static const int lens[] = {8, 8, 8, 8, 8, 0, 8, 3, 32, 8, 8, ROOM, 8};
    for (int i = 0; i < COUNT; i++)
        OK(MPI_Irecv(in[i], ROOM, MPI_BYTE, previous_rank(), i % 3 ? MPI_ANY_TAG : i, WORLD, &receives[i]));
    for (int i = 0; i < COUNT; i++) {
        unsigned char *out = patterned(ROOM, i);
        OK(MPI_Send(out, lens[i % LENGTH(lens)], MPI_BYTE, next_rank(), i, WORLD));
        if (i % 50 == 0) OK(MPI_Iprobe(MPI_ANY_SOURCE, COUNT, WORLD, &(int){0}, MPI_STATUS_IGNORE));
        free(out);
    }
    OK(MPI_Waitall(COUNT, receives, statuses));
    for (int i = 0; i < COUNT; i++) {
        CHECK_STATUS(statuses[i], previous_rank(), i, lens[i % LENGTH(lens)]);
        check_pattern(in[i], 0, lens[i % LENGTH(lens)], i);
    }
}

/* On the way, its pages may be exchanged for huge ones, and the kernel may then copy it: both ways at once, or one. */
static void a_much_used_buffer_keeps_its_bytes(void) {
    enum { MARGIN = 4097, LEN = (8 << 20) + 3 };
    unsigned char *out = malloc(LEN), *in = calloc(LEN + 2 * MARGIN, 1);
    for (int turn = 1; turn <= 12; turn++) {
        int is_one_way = turn > 10 && size_of(WORLD) > 1, is_first = rank_in(WORLD) == 0;
        memset(out, turn, LEN);
        OK(MPI_Sendrecv(out, LEN, MPI_BYTE, is_one_way ? MPI_PROC_NULL : next_rank(), 0, in + MARGIN, LEN, MPI_BYTE,
                        is_one_way && is_first ? MPI_PROC_NULL : previous_rank(), 0, WORLD, MPI_STATUS_IGNORE));
        if (is_one_way) OK(MPI_Send(out, LEN, MPI_BYTE, next_rank(), 0, WORLD));
        if (is_one_way && is_first) OK(MPI_Recv(in + MARGIN, LEN, MPI_BYTE, previous_rank(), 0, WORLD, MPI_STATUS_IGNORE));
        CHECK_EQ(out[0], turn);
        CHECK_EQ(memcmp(in + MARGIN, out, LEN), 0);
    }
    for (int at = 0; at < MARGIN; at++) CHECK_EQ(in[at] | in[MARGIN + LEN + at], 0);
    free(out), free(in);
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    return_errors();
    both_send_64_KiB_first();
    a_stream_keeps_its_order();
    a_rally_arrives_whole(8);
    a_rally_arrives_whole(300);
    a_rally_arrives_whole(8193);
    a_rally_arrives_whole(32768);
    a_rally_arrives_whole(70001);
    a_burst_keeps_its_order(8193);
    a_burst_keeps_its_order(32768);
    a_much_used_buffer_keeps_its_bytes();
    for (int i = 0; i < LENGTH(SIZES); i++) {
        int len = SIZES[i], rooms[] = {len, len + 9, len / 2, 0};
        for (int way = 0; way < 4 * LENGTH(rooms); way++) exchange(len, rooms[way / 4], way & 1, way & 2);
        with_gaps(len);
        one_way(len, len);
        one_way(len, len / 2);
    }
    OK(MPI_Finalize());
}
