// A window and a file on a communicator that spans two jobs.
// ranks: 2
// transports: sm mixed ofi
#include "check.h"

static void share_a_window(MPI_Comm all, int rank, int size) {
    long *counter, ticket, sum;
    MPI_Win win;
    OK(MPI_Win_allocate(sizeof *counter, sizeof *counter, MPI_INFO_NULL, all, &counter, &win));
    OK(MPI_Win_fence(0, win));
    OK(MPI_Put(&(long){0}, 1, MPI_LONG, (rank + 1) % size, 0, 1, MPI_LONG, win));
    OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
    for (int target = 0; target < size; target++) {
        OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win));
        OK(MPI_Fetch_and_op(&(long){1}, &ticket, MPI_LONG, target, 0, MPI_SUM, win));
        OK(MPI_Win_unlock(target, win));
        OK(MPI_Allreduce(&ticket, &sum, 1, MPI_LONG, MPI_SUM, all));
        CHECK_EQ(sum, size * (size - 1) / 2);
    }
    OK(MPI_Win_free(&win));
}

static void share_a_file(MPI_Comm all, int rank, int size) {
    MPI_File file;
    int found;
    OK(MPI_File_open(all, "ranks", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file));
    OK(MPI_File_set_atomicity(file, 1));
    OK(MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_Barrier(all));
    OK(MPI_File_read_at_all(file, (size - 1 - rank) * sizeof rank, &found, 1, MPI_INT, MPI_STATUS_IGNORE));
    CHECK_EQ(found, size - 1 - rank);
    OK(MPI_File_close(&file));
}

int main(int argc, char **argv) {
    MPI_Comm other, all;
    OK(MPI_Init(&argc, &argv));
    OK(MPI_Comm_get_parent(&other));
    if (other == MPI_COMM_NULL)
        OK(MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 3, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE));
    OK(MPI_Intercomm_merge(other, 0, &all));
    share_a_window(all, rank_in(all), size_of(all));
    share_a_file(all, rank_in(all), size_of(all));
    OK(MPI_Comm_free(&all));
    OK(MPI_Comm_disconnect(&other));
    OK(MPI_Finalize());
}
