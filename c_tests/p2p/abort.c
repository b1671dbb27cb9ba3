// One rank's abort ends ranks that are waiting.
// ranks: 3
// fails: MPI_Abort with error code 5
#include "pattern.h"

int main(void) {
    OK(MPI_Init(NULL, NULL));
    if (rank_in(WORLD) == 2) MPI_Abort(WORLD, 5);
    OK(MPI_Recv(NULL, 0, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE));
    OK(MPI_Finalize());
}
