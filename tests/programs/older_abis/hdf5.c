// Each rank writes its number to one dataset, through a communicator that the program has made.
#include <hdf5.h>

#include "check.h"

int main(void) {
    OK(MPI_Init(NULL, NULL));
    int rank = rank_in(MPI_COMM_WORLD), numbers[3];
    MPI_Comm comm;
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    hid_t access = H5Pcreate(H5P_FILE_ACCESS), transfer = H5Pcreate(H5P_DATASET_XFER);
    CHECK(H5Pset_fapl_mpio(access, comm, MPI_INFO_NULL) >= 0 && H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE) >= 0);
    hid_t file = H5Fcreate("ranks.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access);
    hsize_t all = 3, one = 1, start = rank;
    hid_t space = H5Screate_simple(1, &all, NULL), cell = H5Screate_simple(1, &one, NULL);
    hid_t set = H5Dcreate2(file, "ranks", H5T_NATIVE_INT, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    CHECK(H5Sselect_hyperslab(space, H5S_SELECT_SET, &start, NULL, &one, NULL) >= 0);
    CHECK(H5Dwrite(set, H5T_NATIVE_INT, cell, space, transfer, &rank) >= 0);
    CHECK(H5Fflush(file, H5F_SCOPE_GLOBAL) >= 0);
    OK(MPI_Barrier(comm));
    CHECK(H5Dread(set, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, transfer, numbers) >= 0);
    for (int i = 0; i < 3; i++) CHECK_EQ(numbers[i], i);
    CHECK(H5Dclose(set) >= 0 && H5Fclose(file) >= 0 && H5Pclose(access) >= 0);
    OK(MPI_Finalize());
    if (rank == 0) puts("all is well");
}
