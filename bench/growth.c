/* Usage: growth ITEMS COUNT, on 2 ranks; CASES names the items.
 * Prints the nanoseconds for each item: the first time, when their memory is new, and the median of later times. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST = 100000, TRIALS = 9 };
static int rank;
static MPI_Request requests[MOST];

/* Rank 1 posts them all, and they match in the opposite order. The first message makes it sort the rest; a sender that
 * did not wait for that would get a fixed number of messages ahead, which flatters a small count. */
static void receives(int count) {
    for (int tag = 0; rank == 1 && tag < count; tag++) MPI_Irecv(NULL, 0, MPI_INT, 0, tag, MPI_COMM_WORLD, &requests[tag]);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) MPI_Ssend(NULL, 0, MPI_INT, 1, count - 1, MPI_COMM_WORLD);
    for (int tag = count - 2; rank == 0 && tag >= 0; tag--) MPI_Send(NULL, 0, MPI_INT, 1, tag, MPI_COMM_WORLD);
    if (rank == 1) MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

static void communicators(int count) {
    static MPI_Comm comms[MOST];
    for (int i = 0; i < count; i++) MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    for (int i = 0; i < count; i++) MPI_Barrier(comms[i]);
    for (int i = 0; i < count; i++) MPI_Comm_free(&comms[i]);
}

/* An irregular type is built, committed and sent. */
static void elements(int count) {
    static int lengths[MOST], at[MOST], data[4 * MOST];
    MPI_Datatype type;
    for (int i = 0; i < count; i++) lengths[i] = 1 + i % 3, at[i] = 4 * i;
    MPI_Type_indexed(count, lengths, at, MPI_INT, &type);
    MPI_Type_commit(&type);
    if (rank == 0) MPI_Send(data, 1, type, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(data, 1, type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(&type);
}

/* All are posted, and cancelled from the last to the first. */
static void cancels(int count) {
    for (int i = 0; i < count; i++) MPI_Irecv(NULL, 0, MPI_INT, !rank, 0, MPI_COMM_WORLD, &requests[i]);
    for (int i = count - 1; i >= 0; i--) MPI_Cancel(&requests[i]);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

/* Receives from any source take their messages from behind as many others. */
static void wildcards(int count) {
    for (int i = 0; rank == 0 && i < 2 * count; i++) MPI_Send(NULL, 0, MPI_INT, 1, i / count, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; rank == 1 && i < 2 * count; i++)
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, i < count, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Rank 0 has started all its nonblocking collectives before rank 1 starts any. */
static void collectives(int count) {
    static int sums[MOST];
    if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++) MPI_Iallreduce(&rank, &sums[i], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &requests[i]);
    if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    for (int i = 0; i < count; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
}

/* They stay idle beside as many exchanges. */
static void windows(int count) {
    static MPI_Win all[MOST];
    for (int i = 0; i < count; i++) MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &all[i]);
    for (int i = 0; i < count; i++) {
        MPI_Irecv(NULL, 0, MPI_INT, !rank, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(NULL, 0, MPI_INT, !rank, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    for (int i = 0; i < count; i++) MPI_Win_free(&all[i]);
}

/* All in one epoch, and in both directions. */
static void accumulates(int count) {
    static long target[512], terms[512];
    MPI_Win window;
    MPI_Win_create(target, sizeof target, sizeof *target, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    for (int i = 0; i < count; i++) MPI_Accumulate(terms, 512, MPI_LONG, !rank, 0, 512, MPI_LONG, MPI_SUM, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

/* An irregular file view is written ten blocks at a time, collectively. */
static void blocks(int count) {
    static int at[MOST], data[10];
    MPI_Datatype type;
    MPI_File file;
    for (int i = 0; i < count; i++) at[i] = 6 * i + 2 * (i * 7 % 3) + rank;
    MPI_Type_create_indexed_block(count, 1, at, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_File_open(MPI_COMM_WORLD, "growth.data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, 0, MPI_INT, type, "native", MPI_INFO_NULL);
    for (int i = 0; i < count / 10; i++) MPI_File_write_all(file, data, 10, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Type_free(&type);
}

static void keys(int count) {
    char key[16], value[2];
    int is_found;
    MPI_Info info;
    MPI_Info_create(&info);
    for (int i = 0; i < count; i++) sprintf(key, "%d", i), MPI_Info_set(info, key, "v");
    for (int i = 0; i < count; i++) sprintf(key, "%d", i), MPI_Info_get_string(info, key, &(int){2}, value, &is_found);
    for (int i = 0; i < count; i++) sprintf(key, "%d", i), MPI_Info_delete(info, key);
    MPI_Info_free(&info);
}

static void attributes(int count) {
    static int all[MOST];
    int is_found;
    void *value;
    for (int i = 0; i < count; i++) MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &all[i], NULL);
    for (int i = 0; i < count; i++) MPI_Comm_set_attr(MPI_COMM_SELF, all[i], NULL);
    for (int i = 0; i < count; i++) MPI_Comm_get_attr(MPI_COMM_SELF, all[i], &value, &is_found);
    for (int i = 0; i < count; i++) MPI_Comm_delete_attr(MPI_COMM_SELF, all[i]), MPI_Comm_free_keyval(&all[i]);
}

#define CASE(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(int count);
} CASES[] = {CASE(receives), CASE(cancels), CASE(wildcards), CASE(collectives), CASE(communicators), CASE(elements),
             CASE(windows),  CASE(accumulates), CASE(blocks), CASE(keys),       CASE(attributes)};

static double nanoseconds_each(void (*run)(int count), int count) {
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = -MPI_Wtime();
    run(count);
    MPI_Barrier(MPI_COMM_WORLD);
    return 1e9 * (seconds + MPI_Wtime()) / count;
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

int main(int argc, char **argv) {
    int count = argc == 3 ? atoi(argv[2]) : 0;
    void (*run)(int count) = NULL;
    for (size_t i = 0; count >= 1 && count <= MOST && i < sizeof CASES / sizeof *CASES; i++)
        if (!strcmp(argv[1], CASES[i].name)) run = CASES[i].run;
    if (!run) return fprintf(stderr, "usage: growth ITEMS COUNT, up to %d\n", MOST), 2;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    /* What is set up only once would flatter the larger counts. */
    nanoseconds_each(run, 20);
    double first = nanoseconds_each(run, count), later[TRIALS];
    for (int trial = 0; trial < TRIALS; trial++) later[trial] = nanoseconds_each(run, count);
    qsort(later, TRIALS, sizeof *later, ascending);
    if (rank == 0) printf("%.1f %.1f\n", first, later[TRIALS / 2]);
    return MPI_Finalize();
}
