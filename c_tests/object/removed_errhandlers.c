// The names of MPI-1, which old binaries still import.
// ranks: 1
// abis: openmpi mpich
#define OMPI_OMIT_MPI1_COMPAT_DECLS 0
#include "check.h"

static int last_code;

static void record(MPI_Comm *comm, int *code, ...) {
    CHECK(*comm == MPI_COMM_WORLD);
    last_code = *code;
}

int main(void) {
    MPI_Errhandler handler, got;
    OK(MPI_Init(NULL, NULL));
    OK(MPI_Errhandler_create(record, &handler));
    OK(MPI_Errhandler_set(MPI_COMM_WORLD, handler));
    OK(MPI_Errhandler_get(MPI_COMM_WORLD, &got));
    CHECK(got == handler);
    FAILS(MPI_Send(NULL, 0, MPI_INT, 0, -5, MPI_COMM_WORLD), MPI_ERR_TAG);
    CHECK_EQ(last_code, MPI_ERR_TAG);
    OK(MPI_Finalize());
}
