// Strided independent access takes few system calls, and leaves the gaps to whoever else is writing them, MPI or not.
// ranks: 1 3
// transports: sm
#define _GNU_SOURCE
#include "files.h"
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { RUNS = 5000, MOST_BLOCK = 5 };
static int rank, size, calls, data[RUNS * MOST_BLOCK], back[RUNS * MOST_BLOCK + 1];

ssize_t pwrite64(int descriptor, const void *from, size_t len, off64_t at) {
    return calls++, syscall(SYS_pwrite64, descriptor, from, len, at);
}

ssize_t pread64(int descriptor, void *into, size_t len, off64_t at) {
    return calls++, syscall(SYS_pread64, descriptor, into, len, at);
}

/* Each period holds a block of each rank, and then one that rank 0 writes with plain system calls. */
static void interleave(int block, int period, int runs, int amode) {
    MPI_File file;
    MPI_Status status;
    int count = runs * block, stored[MOST_BLOCK];
    for (int i = 0; i < count; i++) data[i] = i * size + rank + 1;
    OK(MPI_File_open(MPI_COMM_WORLD, "strided", MPI_MODE_CREATE | amode, MPI_INFO_NULL, &file));
    view_comb(file, rank * block, block, period, "native");
    int plain = open("strided", O_RDWR);
    for (int run = 0; rank == 0 && run < runs; run++)
        CHECK_EQ(syscall(SYS_pwrite64, plain, &run, sizeof run, (run * period + size * block) * sizeof(int)), sizeof run);
    calls = 0;
    OK(MPI_File_write(file, data, count, MPI_INT, &status));
    CHECK(count_in(status, MPI_INT) == count && calls < runs / 20);
    OK(MPI_Barrier(MPI_COMM_WORLD));

    for (int run = 0; run < runs; run++) {
        CHECK(pread64(plain, stored, block * sizeof(int), (run * period + rank * block) * sizeof(int)) > 0);
        CHECK(!memcmp(stored, &data[run * block], block * sizeof(int)));
        CHECK(pread64(plain, stored, sizeof(int), (run * period + size * block) * sizeof(int)) > 0 && stored[0] == run);
    }
    CHECK_EQ(file_size(file), ((runs - 1) * period + size * block + 1) * sizeof(int));
    if (amode == MPI_MODE_RDWR) {
        calls = 0, back[count] = -1;
        OK(MPI_File_read_at(file, 0, back, count + 1, MPI_INT, &status));
        CHECK(count_in(status, MPI_INT) == count && calls < runs / 20);
        CHECK(!memcmp(back, data, count * sizeof(int)) && back[count] == -1);
    }
    close(plain);
    OK(MPI_File_close(&file));
    if (rank == 0) OK(MPI_File_delete("strided", MPI_INFO_NULL));
    OK(MPI_Barrier(MPI_COMM_WORLD));
}

/* The pages of an earlier write are gone, and the next one is far away. */
static void after_truncation(void) {
    MPI_File file = temporary(MPI_COMM_WORLD, "truncated", MPI_INFO_NULL);
    view_comb(file, rank, 1, size + 1, "native");
    for (int turn = 0; turn < 3; turn++) {
        MPI_Offset at = turn / 2 * (MPI_Offset)10000000;
        OK(MPI_File_set_size(file, 0));
        OK(MPI_File_write_at(file, at, data + turn, RUNS, MPI_INT, MPI_STATUS_IGNORE));
        OK(MPI_File_read_at(file, at, back, RUNS, MPI_INT, MPI_STATUS_IGNORE));
        CHECK(!memcmp(back, data + turn, RUNS * sizeof(int)));
    }
    OK(MPI_File_close(&file));
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    interleave(1, size + 1, RUNS, MPI_MODE_WRONLY);
    interleave(MOST_BLOCK, 100, RUNS, MPI_MODE_RDWR);
    interleave(3, 3000, 300, MPI_MODE_RDWR);
    after_truncation();
    OK(MPI_Finalize());
}
