// Messages past 2 GiB and past 4 GiB.
// ranks: 2
// transports: sm tcp
// abis: standard
// long: moves 10 GiB
// limit: 180
#include "pattern.h"

enum { STEP = 1 << 20 };

static void mark(char *bytes, MPI_Count len, int seed) {
    for (MPI_Count at = len - 1; at >= 0; at -= STEP) bytes[at] = (char)(at / STEP % 101 + seed);
}

static void check_marks(const char *bytes, MPI_Count len, int seed) {
    for (MPI_Count at = len - 1; at >= 0; at -= STEP) CHECK_EQ(bytes[at], at / STEP % 101 + seed);
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    int rank = rank_in(WORLD);
    MPI_Count lengths[] = {1LL << 31, (1LL << 32) + 3}, doubles = (1 << 28) + 1, count;
    char *bytes = calloc(lengths[1], 1);
    CHECK(bytes);
    for (int i = 0; i < LENGTH(lengths); i++) {
        MPI_Status status;
        if (rank == 0) {
            mark(bytes, lengths[i], 7);
            OK(MPI_Send_c(bytes, lengths[i], MPI_BYTE, 1, 0, WORLD));
        } else {
            OK(MPI_Recv_c(bytes, lengths[1], MPI_BYTE, 0, 0, WORLD, &status));
            OK(MPI_Get_count_c(&status, MPI_BYTE, &count));
            CHECK(count == lengths[i] && count_of(&status, MPI_BYTE) == MPI_UNDEFINED);
            check_marks(bytes, lengths[i], 7);
        }
    }
    mark(bytes, 8 * doubles, rank);
    OK(MPI_Sendrecv_replace(bytes, (int)doubles, MPI_DOUBLE, 1 - rank, 0, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE));
    check_marks(bytes, 8 * doubles, 1 - rank);
    free(bytes);
    OK(MPI_Finalize());
}
