// A strided write to a disk that has less than 4 MiB free fails as any other, and works once it fits.
#include "file/files.h"

enum { INTS = 1 << 20, FEW = 2000 };
static int data[INTS], back[FEW];

int main(void) {
    MPI_Request request;
    OK(MPI_Init(NULL, NULL));
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    for (int i = 0; i < INTS; i++) data[i] = i + rank;
    /* Runs close together, and far apart. */
    for (int block = 100; block <= 1000; block *= 10) {
        MPI_File file = temporary(MPI_COMM_WORLD, "full", MPI_INFO_NULL);
        view_comb(file, rank * block, block, (size + 1) * block, "native");
        OK(MPI_File_write_at(file, 0, data, FEW, MPI_INT, MPI_STATUS_IGNORE));
        /* Writing the last byte of a file then succeeds, while the pages before it find no room. */
        OK(MPI_File_write_at(file, INTS - 1, data, 1, MPI_INT, MPI_STATUS_IGNORE));
        OK(MPI_Barrier(MPI_COMM_WORLD));
        FAILS(MPI_File_write_at(file, 0, data, INTS, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE);
        OK(MPI_File_iwrite_at(file, 0, data, INTS, MPI_INT, &request));
        FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE);
        OK(MPI_File_read_at(file, 0, back, FEW, MPI_INT, MPI_STATUS_IGNORE));
        CHECK(!memcmp(back, data, sizeof back));
        OK(MPI_File_set_size(file, 0));
        OK(MPI_File_write_at(file, 0, data + 1, FEW, MPI_INT, MPI_STATUS_IGNORE));
        OK(MPI_File_read_at(file, 0, back, FEW, MPI_INT, MPI_STATUS_IGNORE));
        CHECK(!memcmp(back, data + 1, sizeof back));
        OK(MPI_File_close(&file));
    }
    OK(MPI_Finalize());
}
