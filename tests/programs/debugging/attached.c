// Prints its process id, and a variable that a debugger may set while the rank waits in MPI_Init.
#include "check.h"
#include <unistd.h>

volatile int set_by_debugger;

int main(void) {
    OK(MPI_Init(NULL, NULL));
    printf("rank %d is %d and has %d\n", rank_in(MPI_COMM_WORLD), getpid(), set_by_debugger);
    OK(MPI_Finalize());
}
