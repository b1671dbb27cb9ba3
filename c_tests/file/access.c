// Every way to read and write, in both count forms, moves the same data to and from the same places.
// ranks: 1 3
#include "files.h"

enum { COUNT = 6 };

static MPI_File file;
static MPI_Request request;
static MPI_Status status;
static int rank, size, data[COUNT], round_number;

static int value(int owner, int i) { return 1000 * round_number + 100 * owner + i; }

static void rewind_all(void) {
    OK(MPI_File_seek(file, 0, MPI_SEEK_SET));
    OK(MPI_File_seek_shared(file, 0, MPI_SEEK_SET));
    memset(&status, 0, sizeof status);
}

static void before_write(void) {
    rewind_all();
    round_number++;
    for (int i = 0; i < COUNT; i++) data[i] = value(rank, i);
}

static void before_read(void) {
    CHECK_EQ(count_in(status, MPI_INT), COUNT);
    OK(MPI_File_sync(file));
    rewind_all();
    memset(data, 0, sizeof data);
}

/* Through the shared pointer, any rank's data may come. */
static void after_read(int owner) {
    CHECK_EQ(count_in(status, MPI_INT), COUNT);
    for (int i = 0; i < COUNT; i++) CHECK_EQ(data[i], value(owner < 0 ? data[0] % 1000 / 100 : owner, i));
}

#define DATA data, COUNT, MPI_INT
#define BLOCKING(verb, name, c, ...) OK(MPI_File_##verb##name##c(__VA_ARGS__, DATA, &status))
#define NONBLOCKING(verb, name, c, ...)                                                                                \
    OK(MPI_File_i##verb##name##c(__VA_ARGS__, DATA, &request));                                                        \
    OK(MPI_Wait(&request, &status))
#define SPLIT(verb, name, c, ...)                                                                                      \
    OK(MPI_File_##verb##name##_begin##c(__VA_ARGS__, DATA));                                                           \
    OK(MPI_File_##verb##name##_end(file, data, &status))

#define ROUND_TRIP(how, name, c, owner, ...)                                                                           \
    before_write();                                                                                                    \
    how(write, name, c, __VA_ARGS__);                                                                                  \
    before_read();                                                                                                     \
    how(read, name, c, __VA_ARGS__);                                                                                   \
    after_read(owner)

#define EVERY_WAY(c)                                                                                                   \
    view_comb(file, 2 * rank, 2, 2 * size, "native");                                                                  \
    ROUND_TRIP(BLOCKING, _at, c, rank, file, 3);                                                                       \
    ROUND_TRIP(BLOCKING, _at_all, c, rank, file, 3);                                                                   \
    ROUND_TRIP(NONBLOCKING, _at, c, rank, file, 3);                                                                    \
    ROUND_TRIP(NONBLOCKING, _at_all, c, rank, file, 3);                                                                \
    ROUND_TRIP(SPLIT, _at_all, c, rank, file, 3);                                                                      \
    ROUND_TRIP(BLOCKING, , c, rank, file);                                                                             \
    ROUND_TRIP(BLOCKING, _all, c, rank, file);                                                                         \
    ROUND_TRIP(NONBLOCKING, , c, rank, file);                                                                          \
    ROUND_TRIP(NONBLOCKING, _all, c, rank, file);                                                                      \
    ROUND_TRIP(SPLIT, _all, c, rank, file);                                                                            \
    view_comb(file, 0, 2, 3, "internal");                                                                              \
    ROUND_TRIP(BLOCKING, _shared, c, -1, file);                                                                        \
    ROUND_TRIP(NONBLOCKING, _shared, c, -1, file);                                                                     \
    ROUND_TRIP(BLOCKING, _ordered, c, rank, file);                                                                     \
    ROUND_TRIP(SPLIT, _ordered, c, rank, file)

int main(void) {
    OK(MPI_Init(NULL, NULL));
    rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    file = temporary(MPI_COMM_WORLD, "data", MPI_INFO_NULL);
    EVERY_WAY();
#if MPI_VERSION >= 4
    EVERY_WAY(_c);
#endif
    OK(MPI_File_close(&file));
    CHECK(file == MPI_FILE_NULL);
    OK(MPI_Finalize());
}
