// What a header must get right for a program to run on the stock library: the names that it imports.
#include <mpi-ext.h>

#include "check.h"

#if defined(MPI_ABI_VERSION) || !(OPEN_MPI && OMPI_MAJOR_VERSION >= 4 || MPICH && MPICH_NUMVERSION >= 40000000)
#error "the header does not say whose ABI it has"
#endif

static void ignore(MPI_Comm *comm, int *code, ...) {
    (void)comm, (void)code;
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    int rank = rank_in(MPI_COMM_WORLD), key, found, weighted, degree, *value;
    MPI_Comm copy, graph;
    OK(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL));
    OK(MPI_Comm_set_attr(MPI_COMM_WORLD, key, &rank));
    OK(MPI_Comm_dup(MPI_Comm_f2c(MPI_Comm_c2f(MPI_COMM_WORLD)), &copy));
    OK(MPI_Comm_get_attr(copy, key, &value, &found));
    CHECK(found && value == &rank);
    int *none = MPI_UNWEIGHTED, *volatile weights = none;
    OK(MPI_Dist_graph_create_adjacent(copy, 1, &rank, weights, 1, &rank, weights, MPI_INFO_NULL, 0, &graph));
    OK(MPI_Dist_graph_neighbors_count(graph, &degree, &degree, &weighted));
    CHECK(!weighted && MPI_Aint_diff(MPI_Aint_add(8, 4), 2) == 10);

    MPI_Aint address, extent;
    MPI_Datatype padded;
    MPI_Errhandler handler;
    MPI_Handler_function *function = ignore;
    OK(MPI_Address(&rank, &address));
    OK(MPI_Type_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 24}, (MPI_Datatype[]){MPI_INT, MPI_UB}, &padded));
    OK(MPI_Type_extent(padded, &extent));
    OK(MPI_Errhandler_create(function, &handler));
    CHECK(extent == 24 && address == (MPI_Aint)&rank);

    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    OK(MPI_Get_library_version(version, &found));
    CHECK_EQ(size_of(copy), 3);
    OK(MPI_Finalize());
    if (rank == 0) puts(strstr(version, "Starling") ? "ours" : "stock");
}
