// There is no cap on live communicators.
// ranks: 2
// transports: sm ofi
// unchecked: each of its many collectives would cost a system call
#include "works.h"

int main(void) {
    enum { COUNT = 200000 };
    static MPI_Comm comms[COUNT];
    OK(MPI_Init(NULL, NULL));
    int rank = rank_in(MPI_COMM_WORLD);
    for (int i = 0; i < COUNT; i++) {
        if (i % 1000 == 0) OK(MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &comms[i]));
        else OK(MPI_Comm_dup(comms[i - i % 1000], &comms[i]));
    }
    for (int i = 0; i < COUNT; i++) {
        if (i % 4999 == 0) check_and_free(&comms[i], rank, 2);
        else OK(MPI_Comm_free(&comms[i]));
    }
    OK(MPI_Finalize());
}
