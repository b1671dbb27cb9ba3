// Failures have the standard's classes on every rank, a short write is a failure, and no stray file is left.
// ranks: 3
#include "files.h"
#include <dirent.h>
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/resource.h>
#include <sys/stat.h>

static int rank, size, data[3000];
static MPI_File file;
static MPI_Status status;

static int open_as(const char *name, int amode) {
    return MPI_File_open(MPI_COMM_WORLD, name, amode, MPI_INFO_NULL, &file);
}

static void opening(void) {
    char long_name[1000] = "";
    memset(long_name, 'x', sizeof long_name - 1);
    FAILS(open_as("missing", MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
    CHECK(file == MPI_FILE_NULL);
    FAILS(open_as(rank == 2 ? "missing" : "/dev/null", MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
    FAILS(MPI_File_delete("missing", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
    FAILS(open_as(".", MPI_MODE_RDONLY), MPI_ERR_BAD_FILE);
    FAILS(open_as(long_name, MPI_MODE_CREATE | MPI_MODE_RDWR), MPI_ERR_BAD_FILE);
    FAILS(open_as("new", MPI_MODE_CREATE | MPI_MODE_RDONLY), MPI_ERR_AMODE);
    FAILS(open_as("new", MPI_MODE_CREATE), MPI_ERR_AMODE);
    FAILS(open_as("new", MPI_MODE_CREATE | (rank == 1 ? MPI_MODE_RDWR : MPI_MODE_WRONLY)), MPI_ERR_NOT_SAME);
    FAILS(MPI_File_sync(MPI_FILE_NULL), MPI_ERR_FILE);
}

static void modes(void) {
    OK(open_as("kept", MPI_MODE_CREATE | MPI_MODE_WRONLY));
    FAILS(MPI_File_read(file, data, 1, MPI_INT, &status), MPI_ERR_ACCESS);
    FAILS(MPI_File_write_at(file, -1, data, 1, MPI_INT, &status), MPI_ERR_ARG);
    FAILS(MPI_File_write_at(file, INT64_MAX, data, 1, MPI_INT, &status), MPI_ERR_ARG);
    FAILS(MPI_File_set_size(file, rank), MPI_ERR_NOT_SAME);
    FAILS(MPI_File_set_view(file, -rank - 2, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_ARG);
    FAILS(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL), MPI_ERR_TYPE);
    FAILS(MPI_File_write_all_end(file, data, &status), MPI_ERR_IO);
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    FAILS(MPI_File_write(file, data, 3, MPI_BYTE, &status), MPI_ERR_TYPE);
    OK(MPI_File_close(&file));

    FAILS(open_as("kept", MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR), MPI_ERR_FILE_EXISTS);
    OK(open_as("kept", MPI_MODE_RDONLY));
    FAILS(MPI_File_write(file, data, 1, MPI_INT, &status), MPI_ERR_READ_ONLY);
    OK(MPI_File_close(&file));

    /* Root may open anything, so it poses as nobody. */
    CHECK_EQ(chmod("kept", 0), 0);
    int user = setfsuid(65534);
    FAILS(open_as("kept", MPI_MODE_RDONLY), MPI_ERR_ACCESS);
    setfsuid(user);
    OK(MPI_Barrier(MPI_COMM_WORLD));
    if (rank == 0) OK(MPI_File_delete("kept", MPI_INFO_NULL));
}

static void no_space(void) {
    MPI_Request request;
    OK(open_as("/dev/full", MPI_MODE_WRONLY));
    FAILS(MPI_File_write(file, data, 1, MPI_INT, &status), MPI_ERR_NO_SPACE);
    view_comb(file, rank, 1, size, "native");
    FAILS(MPI_File_write_all(file, data, LENGTH(data), MPI_INT, &status), MPI_ERR_NO_SPACE);
    OK(MPI_File_iwrite(file, data, 1, MPI_INT, &request));
    FAILS(MPI_Wait(&request, &status), MPI_ERR_NO_SPACE);
    OK(MPI_File_close(&file));

    struct rlimit limit;
    file = temporary(MPI_COMM_WORLD, "limited", MPI_INFO_NULL);
    signal(SIGXFSZ, SIG_IGN);
    CHECK_EQ(getrlimit(RLIMIT_FSIZE, &limit), 0);
    CHECK_EQ(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, limit.rlim_max}), 0);
    FAILS(MPI_File_write(file, data, LENGTH(data), MPI_INT, &status), MPI_ERR_NO_SPACE);
    CHECK_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
    CHECK_EQ(file_size(file), 1000);
    OK(MPI_File_close(&file));
}

static int calls;

static void count_call(MPI_File *handle, int *code, ...) {
    CHECK(*handle == file && error_class(*code) == MPI_ERR_ARG);
    calls++;
}

static void handlers(void) {
    MPI_Errhandler handler, found;
    OK(MPI_File_get_errhandler(MPI_FILE_NULL, &found));
    CHECK(found == MPI_ERRORS_RETURN);
    OK(MPI_File_create_errhandler(count_call, &handler));
    OK(MPI_File_set_errhandler(MPI_FILE_NULL, handler));
    file = temporary(MPI_COMM_WORLD, "handled", MPI_INFO_NULL);
    OK(MPI_File_set_errhandler(MPI_FILE_NULL, found));
    FAILS(MPI_File_seek(file, -1, MPI_SEEK_SET), MPI_ERR_ARG);
    OK(MPI_File_call_errhandler(file, MPI_ERR_ARG));
    CHECK_EQ(calls, 2);
    OK(MPI_Errhandler_free(&handler));
    OK(MPI_File_close(&file));
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    opening();
    modes();
    no_space();
    handlers();
    DIR *folder = opendir(".");
    for (struct dirent *entry; (entry = readdir(folder));) {
        CHECK(!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."));
    }
    closedir(folder);

    /* A file that the program forgets to close does not hold up its end. */
    OK(open_as("/dev/null", MPI_MODE_RDONLY));
    OK(MPI_Finalize());
}
