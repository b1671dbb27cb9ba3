// A nonblocking access returns while the device is still busy, and an independent one ends while the program computes.
// ranks: 1 3
// transports: sm tcp
#define _GNU_SOURCE
#include "counters.h"
#include "files.h"
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { INTS = 20000, REQUESTS = 4 };
static int rank, size, data[2 * INTS], back[2 * INTS];
static atomic_int is_busy;
static atomic_long moved;

static ssize_t on_slow_device(int call, int descriptor, long memory, size_t len, off64_t at) {
    while (is_busy) usleep(500);
    ssize_t more = syscall(call, descriptor, memory, len, at);
    moved += more;
    return more;
}

ssize_t pwrite64(int descriptor, const void *from, size_t len, off64_t at) {
    return on_slow_device(SYS_pwrite64, descriptor, (long)from, len, at);
}

ssize_t pread64(int descriptor, void *into, size_t len, off64_t at) {
    return on_slow_device(SYS_pread64, descriptor, (long)into, len, at);
}

/* Calls that make progress do not wait for the device either. */
static void test_while_busy(MPI_Request *request) {
    int is_done;
    for (int i = 0; i < 20; i++) OK(MPI_Test(request, &is_done, MPI_STATUS_IGNORE));
    OK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK(!is_done);
    is_busy = 0;
}

static void independent(void) {
    MPI_Request request;
    MPI_Status status;
    MPI_Datatype every_other = comb(1, 2);
    MPI_File file = temporary(MPI_COMM_WORLD, "independent", MPI_INFO_NULL);
    MPI_Offset at = rank * sizeof data;
    Counter jobs = start_counter("io_background_jobs");
    for (int is_read = 0; is_read < 2; is_read++) {
        moved = 0;
        is_busy = 1;
        if (is_read) OK(MPI_File_iread_at(file, at, back, INTS, MPI_INT, &request));
        else OK(MPI_File_iwrite_at(file, at, data, INTS, every_other, &request));
        test_while_busy(&request);
        while (moved < INTS * (long)sizeof(int)) usleep(500);
        OK(MPI_Wait(&request, &status));
        CHECK_EQ(count_in(status, MPI_INT), INTS);
    }
    CHECK_EQ(counted(jobs), 2);
    for (int i = 0; i < INTS; i++) CHECK_EQ(back[i], data[2 * i]);
    OK(MPI_Type_free(&every_other));
    OK(MPI_File_close(&file));
}

static void collective(void) {
    MPI_Request request;
    MPI_File file = temporary(MPI_COMM_WORLD, "collective", MPI_INFO_NULL);
    view_comb(file, rank * 10, 10, size * 10, "native");
    for (int is_read = 0; is_read < 2; is_read++) {
        is_busy = 1;
        if (is_read) OK(MPI_File_iread_at_all(file, 0, back, INTS, MPI_INT, &request));
        else OK(MPI_File_iwrite_at_all(file, 0, data, INTS, MPI_INT, &request));
        test_while_busy(&request);
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
    CHECK(!memcmp(back, data, INTS * sizeof(int)));
    OK(MPI_File_close(&file));
}

/* Accesses of one rank take their turns, and a blocking one among them too. Closing waits for those with no request. */
static void atomic_mode(void) {
    MPI_Request requests[REQUESTS];
    MPI_File file = temporary(MPI_COMM_WORLD, "atomic", MPI_INFO_NULL);
    OK(MPI_File_set_atomicity(file, 1));
    is_busy = 1;
    for (int i = 0; i < REQUESTS; i++) OK(MPI_File_iwrite_at(file, 0, data + i, INTS, MPI_INT, &requests[i]));
    is_busy = 0;
    OK(MPI_File_read_at(file, 0, back, INTS, MPI_INT, MPI_STATUS_IGNORE));
    for (int i = 0; i < INTS; i++) CHECK_EQ(back[i], back[0] + i * size);
    OK(MPI_Waitall(REQUESTS, requests, MPI_STATUSES_IGNORE));
    OK(MPI_File_iwrite_at(file, 0, data, INTS, MPI_INT, &requests[0]));
    OK(MPI_Request_free(&requests[0]));
    OK(MPI_File_close(&file));
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    for (int i = 0; i < LENGTH(data); i++) data[i] = i * size + rank;
    independent();
    collective();
    atomic_mode();
    OK(MPI_Finalize());
}
