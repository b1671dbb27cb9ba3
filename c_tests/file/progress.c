// No access waits for a rank that computes, and in atomic mode none is starved by others that keep coming.
// ranks: 5
#include "files.h"
#include <unistd.h>

static int rank, size;

/* Rank 0 makes no call until the others' records are in the file. */
static void computing_root(int is_atomic) {
    int records[8];
    MPI_File file = temporary(MPI_COMM_WORLD, "log", MPI_INFO_NULL);
    OK(MPI_File_set_atomicity(file, is_atomic));
    if (rank > 0) OK(MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    else while (raw_contents("log", records, sizeof records) < (size - 1) * sizeof(int)) usleep(1000);
    OK(MPI_File_close(&file));
}

/* The readers' locks overlap, and they stop only when they have seen the write. */
static void writer_among_readers(void) {
    static int data[1 << 18];
    MPI_File file = temporary(MPI_COMM_WORLD, "flag", MPI_INFO_NULL);
    OK(MPI_File_set_size(file, sizeof data));
    OK(MPI_File_set_atomicity(file, 1));
    if (rank == size - 1) {
        usleep(20000);
        OK(MPI_File_write_at(file, 0, &size, 1, MPI_INT, MPI_STATUS_IGNORE));
    } else {
        while (data[0] != size) OK(MPI_File_read_at(file, 0, data, LENGTH(data), MPI_INT, MPI_STATUS_IGNORE));
    }
    OK(MPI_File_set_atomicity(file, 0));
    OK(MPI_File_close(&file));
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    computing_root(0);
    computing_root(1);
    writer_among_readers();
    OK(MPI_Finalize());
}
