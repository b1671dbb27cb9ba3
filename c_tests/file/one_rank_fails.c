// A collective call on a file that fails on one rank fails on all, and leaves the file usable and the buffers alone.
// ranks: 3
// unchecked: it errs on purpose
#include "files.h"
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

enum { INTS = 100 };
static int rank, size, is_bad, data[INTS];
static MPI_File file;

#define EITHER(bad, good) (is_bad ? (bad) : (good))

static void opening(void) {
    MPI_Comm world = MPI_COMM_WORLD;
    int amode = MPI_MODE_RDONLY;
    FAILS(MPI_File_open(world, EITHER(NULL, "/dev/null"), amode, MPI_INFO_NULL, &file), MPI_ERR_ARG);
    FAILS(MPI_File_open(world, "/dev/null", EITHER(1 << 30, amode), MPI_INFO_NULL, &file), MPI_ERR_AMODE);
    FAILS(MPI_File_open(world, "/dev/null", amode, MPI_INFO_NULL, EITHER(NULL, &file)), MPI_ERR_ARG);
}

static void views_and_pointers(void) {
    MPI_Datatype uncommitted;
    MPI_Info none = MPI_INFO_NULL;
    OK(MPI_Type_contiguous(2, MPI_INT, &uncommitted));
    FAILS(MPI_File_set_view(file, 0, EITHER(MPI_DATATYPE_NULL, MPI_INT), MPI_INT, "native", none), MPI_ERR_TYPE);
    FAILS(MPI_File_set_view(file, 0, MPI_INT, EITHER(uncommitted, MPI_INT), "native", none), MPI_ERR_TYPE);
    FAILS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, EITHER(NULL, "native"), none), MPI_ERR_ARG);
    FAILS(MPI_File_seek_shared(file, 0, EITHER(-5, MPI_SEEK_SET)), MPI_ERR_ARG);
    FAILS(MPI_File_set_size(file, EITHER(-1, 0)), MPI_ERR_NOT_SAME);
    OK(MPI_Type_free(&uncommitted));
}

/* The rank that is at fault learns of it at once, and the others when they wait. */
static int completed(int code, MPI_Request *request) {
    CHECK_EQ(code != MPI_SUCCESS, is_bad);
    return is_bad ? code : MPI_Wait(request, MPI_STATUS_IGNORE);
}

static void accesses(void) {
    MPI_Status *status = MPI_STATUS_IGNORE;
    MPI_Request request;
    int count = EITHER(-1, INTS);
    FAILS(MPI_File_write_all(file, data, count, MPI_INT, status), MPI_ERR_COUNT);
    FAILS(MPI_File_read_all(file, EITHER(NULL, data), INTS, MPI_INT, status), MPI_ERR_BUFFER);
    FAILS(MPI_File_write_all(file, data, EITHER(3, 4), MPI_BYTE, status), MPI_ERR_TYPE);
    FAILS(MPI_File_write_at_all(file, EITHER(-1, 0), data, INTS, MPI_INT, status), MPI_ERR_ARG);
    FAILS(MPI_File_read_at_all(file, EITHER(INT64_MAX, 0), data, INTS, MPI_INT, status), MPI_ERR_ARG);
    FAILS(MPI_File_write_ordered(file, data, INTS, EITHER(MPI_DATATYPE_NULL, MPI_INT), status), MPI_ERR_TYPE);
    FAILS(MPI_File_read_ordered_begin(file, data, count, MPI_INT), MPI_ERR_COUNT);
    FAILS(completed(MPI_File_iwrite_all(file, data, count, MPI_INT, &request), &request), MPI_ERR_COUNT);
    FAILS(completed(MPI_File_iread_all(file, data, INTS, MPI_INT, EITHER(NULL, &request)), &request), MPI_ERR_ARG);

    OK(MPI_File_write_at_all_begin(file, 0, data, INTS, MPI_INT));
    if (!is_bad) OK(MPI_File_write_at_all_end(file, data, status));
    FAILS(MPI_File_write_all_begin(file, data, INTS, MPI_INT), MPI_ERR_IO);
    if (is_bad) OK(MPI_File_write_at_all_end(file, data, status));
}

static void is_usable(void) {
    for (int i = 0; i < INTS; i++) data[i] = i + rank;
    OK(MPI_File_write_at_all(file, 0, data, INTS, MPI_INT, MPI_STATUS_IGNORE));
    memset(data, 0, sizeof data);
    OK(MPI_File_read_at_all(file, 0, data, INTS, MPI_INT, MPI_STATUS_IGNORE));
    for (int i = 0; i < INTS; i++) CHECK_EQ(data[i], i + rank);
}

/* The aggregator has no room for a stripe of 256 MiB, which few bytes span. */
static void no_memory(void) {
    enum { PERIOD = 1 << 15, RUNS = 2048 };
    static int runs[RUNS];
    struct rlimit limit;
    char pages[64] = "";
    MPI_Info info;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "cb_buffer_size", "268435456"));
    OK(MPI_Info_set(info, "cb_nodes", "1"));
    file = temporary(MPI_COMM_WORLD, "sparse", info);
    OK(MPI_Info_free(&info));
    view_comb(file, rank, 1, PERIOD, "native");
    raw_contents("/proc/self/statm", pages, sizeof pages - 1);
    CHECK_EQ(getrlimit(RLIMIT_AS, &limit), 0);
    if (rank == 0) CHECK_EQ(setrlimit(RLIMIT_AS, &(struct rlimit){atol(pages) * getpagesize() + (100 << 20), limit.rlim_max}), 0);
    FAILS(MPI_File_write_at_all(file, 0, runs, RUNS, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_NO_MEM);
    FAILS(MPI_File_read_at_all(file, 0, runs, RUNS, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_NO_MEM);
    CHECK_EQ(setrlimit(RLIMIT_AS, &limit), 0);
    view_comb(file, rank, 1, size, "native");
    is_usable();
    OK(MPI_File_close(&file));
}

int main(void) {
    /* An arena of another thread would take address space at any moment. */
    mallopt(M_ARENA_MAX, 1);
    OK(MPI_Init(NULL, NULL));
    rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    for (int bad = 0; bad < size; bad++) {
        is_bad = rank == bad;
        opening();
        file = temporary(MPI_COMM_WORLD, "shared", MPI_INFO_NULL);
        view_comb(file, rank, 1, size, "native");
        views_and_pointers();
        accesses();
        is_usable();
        OK(MPI_File_close(&file));
    }
    no_memory();
    OK(MPI_Finalize());
}
