/* Usage: growth receives|communicators|elements COUNT, on 2 ranks.
 * Prints the nanoseconds for each item: the first time, when their memory is new, and the median of later times. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST = 100000, TRIALS = 15 };
static int rank;

/* Rank 1 posts them all, and they match in the opposite order. The first message makes it sort the rest; a sender that
 * did not wait for that would get a fixed number of messages ahead, which flatters a small count. */
static void receives(int count) {
    static MPI_Request requests[MOST];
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
    void (*run)(int count) = count < 1 || count > MOST           ? NULL
                             : !strcmp(argv[1], "receives")      ? receives
                             : !strcmp(argv[1], "communicators") ? communicators
                             : !strcmp(argv[1], "elements")      ? elements
                                                                 : NULL;
    if (!run) return fprintf(stderr, "usage: growth receives|communicators|elements COUNT, up to %d\n", MOST), 2;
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
