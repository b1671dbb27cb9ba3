// By default a bad argument ends the job, with a line that names it.
// ranks: 3
// transports: sm ofi
// fails: MPI_Send: dest is 7
#include "pattern.h"

int main(void) {
    OK(MPI_Init(NULL, NULL));
    if (rank_in(WORLD) == 1) MPI_Send(NULL, 0, MPI_INT, 7, 0, WORLD);
    OK(MPI_Finalize());
}
