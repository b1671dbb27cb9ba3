// More senders than a rank has private queues, so that some share one.
// ranks: 37
// transports: sm ofi
#include "pattern.h"

int main(void) {
    OK(MPI_Init(NULL, NULL));
    static const int SIZES[] = {8, 500, 0, 70000, 9000, 24};
    unsigned char *bytes = patterned(70000, rank_in(WORLD));
    for (int i = 0; i < 300; i++) {
        int len = SIZES[i < 12 ? i % LENGTH(SIZES) : 0];
        if (rank_in(WORLD) > 0) OK(MPI_Send(bytes, len, MPI_BYTE, 0, i, WORLD));
        for (int source = 1; rank_in(WORLD) == 0 && source < size_of(WORLD); source++) {
            MPI_Status status;
            OK(MPI_Recv(bytes, 70000, MPI_BYTE, source, MPI_ANY_TAG, WORLD, &status));
            CHECK_STATUS(status, source, i, len);
            check_pattern(bytes, 0, len, source);
        }
    }
    free(bytes);
    OK(MPI_Finalize());
}
