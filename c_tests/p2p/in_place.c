// Long messages between every mix of malloc's memory and MPI_Alloc_mem's, which either rank or both may copy.
// ranks: 2 3
// transports: sm ofi
#include "pattern.h"

enum { MOST = (4 << 20) + 77, MARGIN = 67, ROUNDS = 6 };
static const int SIZES[] = {16449, 131071, 131072, 300001, (1 << 20) + 1, MOST};
static unsigned char *pattern;

/* Each round starts elsewhere in the pattern, so that no stale byte passes. */
static void passes_on(unsigned char *out, unsigned char *in, int len, int room, int round) {
    int rank = rank_in(WORLD), is_exchange = round % 3 == 2;
    memset(in - MARGIN, 0, len + 2 * MARGIN);
    memcpy(out, pattern + round, len);
    if (!is_exchange && rank == 0) OK(MPI_Send(out, len, MPI_BYTE, 1, 0, WORLD));
    int code = is_exchange ? MPI_Sendrecv(out, len, MPI_BYTE, next_rank(), 0, in, room, MPI_BYTE, previous_rank(), 0, WORLD, MPI_STATUS_IGNORE)
                           : MPI_Recv(in, room, MPI_BYTE, previous_rank(), 0, WORLD, MPI_STATUS_IGNORE);
    FAILS(code, room < len ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    CHECK_EQ(memcmp(in, pattern + round, room), 0);
    for (int at = 0; at < MARGIN; at++) CHECK_EQ(in[-1 - at] | in[room + at], 0);
    if (!is_exchange && rank != 0) OK(MPI_Send(out, len, MPI_BYTE, next_rank(), 0, WORLD));
    memset(out, 0, len);
}

int main(void) {
    enum { BLOCK = MOST + 2 * MARGIN };
    unsigned char *memory[2] = {malloc(2 * BLOCK)};
    OK(MPI_Init(NULL, NULL));
    return_errors();
    OK(MPI_Alloc_mem(2 * BLOCK, MPI_INFO_NULL, &memory[1]));
    pattern = patterned(MOST + ROUNDS, 1);
    for (int i = 0; i < LENGTH(SIZES); i++)
        for (int mix = 0; mix < 4; mix++)
            for (int round = 0; round < ROUNDS; round++)
                passes_on(memory[mix / 2] + 3, memory[mix % 2] + BLOCK + MARGIN, SIZES[i], SIZES[i] - round / 3 * 4099, round);
    OK(MPI_Free_mem(memory[1]));
    free(memory[0]), free(pattern);
    OK(MPI_Finalize());
}
