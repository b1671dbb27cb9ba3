/* MPI_Comm_split orders a new communicator by key, and equal keys by old rank. Best on 6 ranks. */
#include <mpi.h>
#include <stdio.h>

static void print_from_all(const char *label, int mine) {
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int all[size];
    MPI_Gather(&mine, 1, MPI_INT, all, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (rank != 0) return;
    printf("%-9s", label);
    for (int i = 0; i < size; i++) printf(" %d", all[i]);
    printf("\n");
}

int main(int argc, char **argv) {
    const int keys[] = {2, 1, 2, 1, 0, 1};
    int rank, new_rank;
    MPI_Comm sorted;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    int key = keys[rank % 6];
    MPI_Comm_split(MPI_COMM_WORLD, 0, key, &sorted);
    MPI_Comm_rank(sorted, &new_rank);

    print_from_all("old rank:", rank);
    print_from_all("key:", key);
    print_from_all("new rank:", new_rank);
    MPI_Comm_free(&sorted);
    MPI_Finalize();
}
