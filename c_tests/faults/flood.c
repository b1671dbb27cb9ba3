// 2 GB of small messages go to a rank that is polling for something else. They arrive in order, in bounded memory.
// ranks: 3
// transports: sm tcp
// long: half a million messages
#include "usage.h"

enum { WORDS = 512, MESSAGES = 512 << 10, DATA = 0, GO = 1 };

int main(void) {
    OK(MPI_Init(NULL, NULL));
    int rank = rank_in(MPI_COMM_WORLD);
    long message[WORDS] = {0};
    if (rank == 0) {
        for (long i = 0; i < MESSAGES; i++) {
            message[0] = message[WORDS - 1] = i;
            OK(MPI_Send(message, WORDS, MPI_LONG, 1, DATA, MPI_COMM_WORLD));
        }
    } else if (rank == 1) {
        for (int may_go = 0; !may_go;) OK(MPI_Iprobe(2, GO, MPI_COMM_WORLD, &may_go, MPI_STATUS_IGNORE));
        OK(MPI_Recv(NULL, 0, MPI_INT, 2, GO, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        for (long i = 0; i < MESSAGES; i++) {
            OK(MPI_Recv(message, WORDS, MPI_LONG, 0, DATA, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
            CHECK(message[0] == i && message[WORDS - 1] == i);
        }
    } else {
        sleep(3);
        OK(MPI_Send(NULL, 0, MPI_INT, 1, GO, MPI_COMM_WORLD));
    }
    if (usage().ru_maxrss > 400 << 10) FAIL("the peak was %ld MiB", usage().ru_maxrss >> 10);
    OK(MPI_Finalize());
}
