// Counts calls, and checks that their arguments are C's. Rank 0 reports at the end.
// With -DSHIFTED it takes the PMPI_ names too, as tools do in order to see Open MPI's Fortran.
#define _GNU_SOURCE
#include <dlfcn.h>

#include "check.h"

#define NEXT(name) ((__typeof__(&PMPI_##name))dlsym(RTLD_NEXT, "PMPI_" #name))
#ifdef SHIFTED
#define WRAP(name) __typeof__(PMPI_##name) PMPI_##name __attribute__((alias("MPI_" #name))); int MPI_##name
#else
#define WRAP(name) int MPI_##name
#endif

static int ranks_asked, reductions, waits, opens;

WRAP(Comm_rank)(MPI_Comm comm, int *rank) {
    ranks_asked++;
    return NEXT(Comm_rank)(comm, rank);
}

WRAP(Allreduce)(const void *from, void *to, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    reductions += from == MPI_IN_PLACE && count == 1 && type == MPI_INTEGER && op == MPI_SUM && comm == MPI_COMM_WORLD;
    return NEXT(Allreduce)(from, to, count, type, op, comm);
}

WRAP(Waitany)(int count, MPI_Request requests[], int *index, MPI_Status *status) {
    int code = NEXT(Waitany)(count, requests, index, status);
    waits += requests[0] == MPI_REQUEST_NULL && *index == 1 && status == MPI_STATUS_IGNORE;
    return code;
}

WRAP(File_open)(MPI_Comm comm, const char *name, int mode, MPI_Info info, MPI_File *file) {
    opens += strcmp(name, "profiled") == 0;
    return NEXT(File_open)(comm, name, mode, info, file);
}

WRAP(Finalize)(void) {
    int rank;
    NEXT(Comm_rank)(MPI_COMM_WORLD, &rank);
    if (rank == 0) printf("%d %d %d %d\n", ranks_asked, reductions, waits, opens);
    return NEXT(Finalize)();
}
