// Once MPI_COMM_SELF has been given a handler, errors of no object go there and not to the world's.
// ranks: 1
// transports: sm
// fails: MPI_Type_size: datatype is MPI_DATATYPE_NULL
#include "check.h"

int main(void) {
    OK(MPI_Init(NULL, NULL));
    OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL));
    MPI_Type_size(MPI_DATATYPE_NULL, &(int){0});
    OK(MPI_Finalize());
}
