// Collective access to interleaved data: few system calls, untouched gaps, and right counts at the end of the file.
// ranks: 2 5
#include "files.h"

enum { MOST = 20000, GAP = -1 };

static int rank, size, raw[MOST * 12], data[2 * MOST];

/* The read or write system calls that all ranks have made. */
static long system_calls(const char *counter) {
    char text[512] = "";
    raw_contents("/proc/self/io", text, sizeof text - 1);
    long calls = atol(strstr(text, counter) + strlen(counter));
    OK(MPI_Allreduce(MPI_IN_PLACE, &calls, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD));
    return calls;
}

static void aggregates(void) {
    MPI_File file = temporary(MPI_COMM_WORLD, "dense", MPI_INFO_NULL);
    view_comb(file, rank, 1, size, "native");
    for (int i = 0; i < MOST; i++) data[i] = i * size + rank;
    long writes = system_calls("syscw:");
    OK(MPI_File_write_all(file, data, MOST, MPI_INT, MPI_STATUS_IGNORE));
    CHECK(system_calls("syscw:") - writes < MOST / 20);
    CHECK_EQ(raw_contents("dense", raw, sizeof raw), sizeof(int) * MOST * size);
    for (int i = 0; i < MOST * size; i++) CHECK_EQ(raw[i], i);

    long reads = system_calls("syscr:");
    OK(MPI_File_read_at(file, 0, data + MOST, MOST, MPI_INT, MPI_STATUS_IGNORE));
    CHECK(system_calls("syscr:") - reads < MOST / 20);
    CHECK(memcmp(data, data + MOST, MOST * sizeof(int)) == 0);
    OK(MPI_File_close(&file));
}

/* Ranks have uneven amounts, rank 1 none, and every other int in memory. The file has gaps. */
static void uneven(const char *buffer_size, const char *nodes, int block) {
    const int period = block * size + 1, length = 3000;
    MPI_Info info;
    MPI_Status status;
    MPI_Datatype spaced = comb(1, 2);
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "cb_buffer_size", buffer_size));
    OK(MPI_Info_set(info, "cb_nodes", nodes));
    MPI_File file = temporary(MPI_COMM_WORLD, "gaps", info);
    OK(MPI_Info_free(&info));
    for (int i = 0; i < length; i++) raw[i] = GAP;
    OK(MPI_File_write_at_all(file, 0, raw, rank == 0 ? length : 0, MPI_INT, MPI_STATUS_IGNORE));

#define AMOUNT(owner) ((owner) == 1 && size > 2 ? 0 : 300 + 37 * (owner))
#define PLACE(i) ((i) / block * period + rank * block + (i) % block)
    view_comb(file, rank * block, block, period, "native");
    for (int i = 0; i < AMOUNT(rank); i++) data[2 * i] = PLACE(i);
    OK(MPI_File_write_all(file, data, AMOUNT(rank), spaced, &status));
    CHECK_EQ(count_in(status, spaced), AMOUNT(rank));
    CHECK_EQ(raw_contents("gaps", raw, sizeof raw), length * sizeof(int));
    for (int i = 0; i < length; i++) {
        int owner = i % period / block, index = i / period * block + i % period % block;
        CHECK_EQ(raw[i], owner < size && index < AMOUNT(owner) ? i : GAP);
    }

    for (int collective = 0; collective < 2; collective++) {
        int found = 0;
        for (int i = 0; i < 2 * length; i++) data[i] = 7;
        OK((collective ? MPI_File_read_at_all : MPI_File_read_at)(file, 0, data, length, spaced, &status));
        for (int i = 0; i < length; i++) {
            found += PLACE(i) < length;
            CHECK(data[2 * i] == (PLACE(i) < length ? raw[PLACE(i)] : 7) && data[2 * i + 1] == 7);
        }
        CHECK_EQ(count_in(status, spaced), found);
    }
    OK(MPI_Type_free(&spaced));
    OK(MPI_File_close(&file));
}

static void several_at_once(void) {
    enum { OPERATIONS = 4, EACH = 500 };
    MPI_Request requests[OPERATIONS];
    MPI_Status statuses[OPERATIONS];
    MPI_File file = temporary(MPI_COMM_WORLD, "many", MPI_INFO_NULL);
    view_comb(file, rank, 1, size, "external32");
    for (int i = 0; i < OPERATIONS * EACH; i++) data[i] = __builtin_bswap32(i * size + rank);
    for (int i = 0; i < OPERATIONS; i++) OK(MPI_File_iwrite_all(file, data + i * EACH, EACH, MPI_INT, &requests[i]));
    OK(MPI_Waitall(OPERATIONS, requests, statuses));
    CHECK_EQ(raw_contents("many", raw, sizeof raw), sizeof(int) * OPERATIONS * EACH * size);
    for (int i = 0; i < OPERATIONS * EACH * size; i++) CHECK_EQ(raw[i], i);
    OK(MPI_File_close(&file));
}

/* All ranks write the same scattered places; a reader never sees a mixture. */
static void atomic(void) {
    enum { PLACES = 200 };
    int flag;
    MPI_File file = temporary(MPI_COMM_WORLD, "atomic", MPI_INFO_NULL);
    view_comb(file, 0, 1, 2, "native");
    OK(MPI_File_set_atomicity(file, 1));
    OK(MPI_File_get_atomicity(file, &flag));
    CHECK(flag);
    for (int round = 0; round < 30; round++) {
        for (int i = 0; i < PLACES; i++) data[i] = round * size + rank;
        OK(MPI_File_write_at(file, 0, data, PLACES, MPI_INT, MPI_STATUS_IGNORE));
        OK(MPI_File_read_at(file, 0, data, PLACES, MPI_INT, MPI_STATUS_IGNORE));
        for (int i = 0; i < PLACES; i++) CHECK_EQ(data[i], data[0]);
    }
    OK(MPI_File_close(&file));
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    aggregates();
    uneven("1025", "3", 3);
    uneven("4096", "1", 1);
    uneven("1000000", "100", 7);
    several_at_once();
    atomic();
    OK(MPI_Finalize());
}
