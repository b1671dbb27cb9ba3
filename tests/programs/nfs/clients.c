// clients MOUNTS FOLDER: each rank works in MOUNTS/RANK/FOLDER, which the server has as /export/FOLDER.
#define _GNU_SOURCE
#include "file/files.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BYTES = 1000, MOST_RANKS = 3, ROUNDS = 3 };
static int rank, size, refusals;
static const char *folder;

/* Stands for a file system that has no direct I/O. */
int fcntl(int descriptor, int command, ...) {
    va_list rest;
    va_start(rest, command);
    long argument = va_arg(rest, long);
    va_end(rest);
    if (command != F_SETFL || !(argument & O_DIRECT) || !getenv("REFUSE_DIRECT_IO")) {
        return syscall(SYS_fcntl, descriptor, command, argument);
    }
    refusals++, errno = EINVAL;
    return -1;
}

static void barrier(void) { OK(MPI_Barrier(MPI_COMM_WORLD)); }

static void publish(MPI_File file) {
    OK(MPI_File_sync(file));
    barrier();
    OK(MPI_File_sync(file));
}

static MPI_File open_on(MPI_Comm comm, const char *name, int amode) {
    MPI_File file;
    OK(MPI_File_open(comm, name, amode, MPI_INFO_NULL, &file));
    return file;
}

static const char *on_server(const char *name) {
    static char path[200];
    sprintf(path, "/export/%s/%s", folder, name);
    return path;
}

/* Rank 0 makes the folder after the others have found it missing. */
static void new_names(const char *mounts) {
    char path[200];
    sprintf(path, "%s/%d", mounts, rank);
    CHECK_EQ(chdir(path), 0);
    sprintf(path, "%s/first", folder);
    CHECK(access(path, F_OK) != 0);
    barrier();
    if (rank == 0) CHECK_EQ(mkdir(folder, 0777), 0);
    MPI_File file = temporary(MPI_COMM_WORLD, path, MPI_INFO_NULL);
    OK(MPI_File_close(&file));
    CHECK(access(path, F_OK) != 0);
    CHECK_EQ(chdir(folder), 0);

    for (int round = 0, found; round < ROUNDS; round++) {
        FAILS(MPI_File_open(MPI_COMM_SELF, "named", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_ERR_NO_SUCH_FILE);
        barrier();
        if (rank == round % size) {
            file = open_on(MPI_COMM_SELF, "named", MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY);
            OK(MPI_File_write(file, &round, 1, MPI_INT, MPI_STATUS_IGNORE));
            OK(MPI_File_close(&file));
        }
        barrier();
        if (round > 0) {
            file = open_on(MPI_COMM_WORLD, "named", MPI_MODE_RDONLY);
            OK(MPI_File_read_all(file, &found, 1, MPI_INT, MPI_STATUS_IGNORE));
            CHECK_EQ(found, round);
            OK(MPI_File_close(&file));
        }
        if (rank == (round + 1) % size) OK(MPI_File_delete("named", MPI_INFO_NULL));
        barrier();
    }
}

enum Way { INDEPENDENT, OWN_HANDLE, NONBLOCKING, COLLECTIVE, SPLIT, SHARED, ORDERED, COMB, AGGREGATED, WAYS };

static void write_by(enum Way way, MPI_File file, const char *mine) {
    MPI_Status *status = MPI_STATUS_IGNORE;
    MPI_Request request = MPI_REQUEST_NULL;
    int at = rank * BYTES;
    if (way == COMB || way == AGGREGATED) view_comb(file, rank * 25, 25, size * 25, "native");
    switch (way) {
    case NONBLOCKING: OK(MPI_File_iwrite_at(file, at, mine, BYTES, MPI_CHAR, &request)); break;
    case COLLECTIVE: OK(MPI_File_write_at_all(file, at, mine, BYTES, MPI_CHAR, status)); break;
    case SHARED: OK(MPI_File_write_shared(file, mine, BYTES, MPI_CHAR, status)); break;
    case ORDERED: OK(MPI_File_write_ordered(file, mine, BYTES, MPI_CHAR, status)); break;
    case COMB: OK(MPI_File_write(file, mine, BYTES / 4, MPI_INT, status)); break;
    case AGGREGATED: OK(MPI_File_iwrite_all(file, mine, BYTES / 4, MPI_INT, &request)); break;
    case SPLIT:
        OK(MPI_File_write_at_all_begin(file, at, mine, BYTES, MPI_CHAR));
        OK(MPI_File_write_at_all_end(file, mine, status));
        break;
    default: OK(MPI_File_write_at(file, at, mine, BYTES, MPI_CHAR, status));
    }
    OK(MPI_Wait(&request, status));
}

/* All ranks write into one page, which no client may write back as a whole. */
static void one_page(enum Way way) {
    char mine[BYTES], stored[MOST_RANKS * BYTES + 1];
    int own = 0;
    memset(mine, 'A' + rank, BYTES);
    MPI_File file = open_on(way == OWN_HANDLE ? MPI_COMM_SELF : MPI_COMM_WORLD, "page", MPI_MODE_CREATE | MPI_MODE_WRONLY);
    MPI_Info info;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "cb_buffer_size", "1024"));
    OK(MPI_File_set_info(file, info));
    OK(MPI_Info_free(&info));
    barrier();
    write_by(way, file, mine);
    OK(MPI_File_close(&file));
    barrier();
    CHECK_EQ(raw_contents(on_server("page"), stored, sizeof stored), size * BYTES);
    for (int i = 0; i < size * BYTES; i++) {
        int owner = way >= COMB ? i / 100 % size : i / BYTES;
        if (way != SHARED && stored[i] != 'A' + owner) FAIL("way %d left %d at byte %d", way, stored[i], i);
        own += stored[i] == 'A' + rank;
    }
    CHECK_EQ(own, BYTES);
    barrier();
    if (rank == 0) OK(MPI_File_delete("page", MPI_INFO_NULL));
    barrier();
}

/* Ranks take turns to change the first int and to append one. The reader is a handle of another open. */
static void fresh_reads(void) {
    MPI_File file = temporary(MPI_COMM_WORLD, "turns", MPI_INFO_NULL);
    MPI_File reader = open_on(MPI_COMM_WORLD, "turns", MPI_MODE_RDONLY);
    for (int turn = 1, seen[8]; turn < 6; turn++) {
        MPI_Status status;
        for (int end = 0; end < 2 && rank == turn % size; end++) {
            OK(MPI_File_write_at(file, end * turn * sizeof(int), &turn, 1, MPI_INT, &status));
        }
        publish(file);
        OK(MPI_File_sync(reader));
        OK(MPI_File_read_at(turn % 2 ? file : reader, 0, seen, LENGTH(seen), MPI_INT, &status));
        CHECK(count_in(status, MPI_INT) == turn + 1 && seen[0] == turn && seen[turn] == turn);
        publish(file);
    }
    OK(MPI_File_close(&reader));
    OK(MPI_File_close(&file));
}

/* The last rank writes up to `end`, unknown to the caches of the others. */
static void grow(MPI_File file, int end) {
    publish(file);
    if (rank == size - 1) OK(MPI_File_write_at(file, end - 1, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE));
    publish(file);
}

static void sizes(void) {
    MPI_Offset position;
    char byte;
    MPI_File file = temporary(MPI_COMM_WORLD, "sized", MPI_INFO_NULL);
    grow(file, 100);
    CHECK_EQ(file_size(file), 100);
    grow(file, 200);
    OK(MPI_File_set_size(file, 100));
    CHECK_EQ(file_size(file), 100);
    grow(file, 300);
    OK(MPI_File_seek(file, 0, MPI_SEEK_END));
    OK(MPI_File_get_position(file, &position));
    CHECK_EQ(position, 300);

    grow(file, 400);
    MPI_File appended = open_on(MPI_COMM_WORLD, "sized", MPI_MODE_WRONLY | MPI_MODE_APPEND);
    OK(MPI_File_write_ordered(appended, "y", 1, MPI_CHAR, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&appended));
    CHECK_EQ(file_size(file), 400 + size);

    grow(file, 8192);
    OK(MPI_File_preallocate(file, 3 * 8192));
    CHECK_EQ(file_size(file), 3 * 8192);
    OK(MPI_File_read_at(file, 8191, &byte, 1, MPI_CHAR, MPI_STATUS_IGNORE));
    CHECK_EQ(byte, 'x');
    OK(MPI_File_close(&file));
}

/* No access is seen in part, and a write is seen with no sync. */
static void atomic(void) {
    int data[8];
    MPI_File file = temporary(MPI_COMM_WORLD, "atomic", MPI_INFO_NULL);
    view_comb(file, 0, 1, 2, "native");
    OK(MPI_File_set_atomicity(file, 1));
    for (int round = 0; round < 2 * ROUNDS; round++) {
        int is_contended = round < ROUNDS;
        for (int i = 0; i < LENGTH(data); i++) data[i] = round * size + rank;
        if (is_contended || rank == 0) OK(MPI_File_write_at(file, 0, data, LENGTH(data), MPI_INT, MPI_STATUS_IGNORE));
        if (!is_contended) barrier();
        OK(MPI_File_read_at(file, 0, data, LENGTH(data), MPI_INT, MPI_STATUS_IGNORE));
        for (int i = 0; i < LENGTH(data); i++) CHECK_EQ(data[i], is_contended ? data[0] : round * size);
        barrier();
    }
    OK(MPI_File_close(&file));
}

int main(int argc, char **argv) {
    OK(MPI_Init(NULL, NULL));
    rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD), folder = argv[2];
    CHECK(argc == 3 && size <= MOST_RANKS);
    new_names(argv[1]);
    for (enum Way way = 0; way < WAYS; way++) one_page(way);
    fresh_reads();
    sizes();
    atomic();
    CHECK_EQ(refusals > 0, getenv("REFUSE_DIRECT_IO") != NULL);

    DIR *left = opendir(on_server("."));
    for (struct dirent *entry; (entry = readdir(left));) {
        if (strcmp(entry->d_name, ".") && strcmp(entry->d_name, "..")) FAIL("%s is left", entry->d_name);
    }
    if (rank == 0) printf("%s is right\n", folder);
    OK(MPI_Finalize());
}
