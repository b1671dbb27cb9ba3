// Calling the default handler ends the job with the program's own error string.
// ranks: 2
// transports: sm ofi
// fails: the mesh is inside out
#include "check.h"

int main(void) {
    int class;
    OK(MPI_Init(NULL, NULL));
    OK(MPI_Add_error_class(&class));
    OK(MPI_Add_error_string(class, "the mesh is inside out"));
    if (rank_in(MPI_COMM_WORLD) == 1) MPI_Comm_call_errhandler(MPI_COMM_WORLD, class);
    OK(MPI_Finalize());
}
