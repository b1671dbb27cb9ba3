// Long messages in both directions at once, from malloc's memory and from MPI_Alloc_mem's.
// ranks: 1 2 3
// unchecked: it relies on buffering
#include "pattern.h"

enum { MOST = 1000001, BUFFERED = 65536 };
/* Every fifth receive is truncated, so their number is no multiple of five. */
static const int SIZES[] = {8193, 20000, BUFFERED, 98304, 98305, 262144, 262145, 327680, 400001, 920000, MOST};

static void paint(unsigned char *bytes, int len, int seed) {
    for (int at = 0; at < len; at++) bytes[at] = pattern_at(at, seed);
}

/* Each rank sends another length, so that some get ahead. */
static void round_the_ring(unsigned char *out) {
    for (int round = 0; round < 5 * LENGTH(SIZES); round++) {
        int len = SIZES[(round + rank_in(WORLD)) % LENGTH(SIZES)], due = SIZES[(round + previous_rank()) % LENGTH(SIZES)];
        int room = round % 5 ? due : due / 2;
        unsigned char *in = patterned(MOST, -1);
        MPI_Status status;
        paint(out, len, round);
        FAILS(MPI_Sendrecv(out, len, MPI_BYTE, next_rank(), 0, in, room, MPI_BYTE, previous_rank(), 0, WORLD, &status),
              room < due ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
        memset(out, 0, len);
        CHECK_STATUS(status, previous_rank(), 0, room);
        check_pattern(in, 0, room, round);
        check_pattern(in, room, MOST, -1);
        free(in);
    }
}

/* The send is over, and its buffer is overwritten, before its receive is posted. In all, it is more than any credit. */
static void a_short_send_is_buffered(unsigned char *out) {
    static unsigned char in[BUFFERED];
    for (int round = 0; round < 1200; round++) {
        memset(out, round, BUFFERED);
        OK(MPI_Sendrecv(out, BUFFERED, MPI_BYTE, next_rank(), 0, NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE));
        memset(out, ~round, BUFFERED);
        OK(MPI_Barrier(WORLD));
        OK(MPI_Recv(in, BUFFERED, MPI_BYTE, previous_rank(), 0, WORLD, MPI_STATUS_IGNORE));
        CHECK(in[0] == (unsigned char)round && memcmp(in, in + 1, BUFFERED - 1) == 0);
    }
}

int main(void) {
    static unsigned char private[MOST];
    unsigned char *shared;
    OK(MPI_Init(NULL, NULL));
    return_errors();
    OK(MPI_Alloc_mem(MOST + 3, MPI_INFO_NULL, &shared));
    round_the_ring(private);
    round_the_ring(shared + 3);
    a_short_send_is_buffered(shared + 3);
    OK(MPI_Free_mem(shared));
    OK(MPI_Finalize());
}
