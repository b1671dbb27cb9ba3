/* Nanoseconds for each posted receive, communicator and datatype element, as their number grows tenfold. */
#include <mpi.h>
#include <stdio.h>

enum { MOST = 100000 };
static int rank;

/* Rank 1 posts them all, and they match in the opposite order. */
static void receives(int count) {
    static MPI_Request requests[MOST];
    for (int tag = 0; rank == 1 && tag < count; tag++) MPI_Irecv(NULL, 0, MPI_INT, 0, tag, MPI_COMM_WORLD, &requests[tag]);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int tag = count - 1; rank == 0 && tag >= 0; tag--) MPI_Send(NULL, 0, MPI_INT, 1, tag, MPI_COMM_WORLD);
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

static void report(const char *name, void (*run)(int count)) {
    if (rank == 0) printf("| %s |", name);
    for (int count = MOST / 100; count <= MOST; count *= 10) {
        double best = 1e9;
        for (int trial = 0; trial < 15; trial++) {
            MPI_Barrier(MPI_COMM_WORLD);
            double seconds = -MPI_Wtime();
            run(count);
            MPI_Barrier(MPI_COMM_WORLD);
            seconds += MPI_Wtime();
            best = seconds < best ? seconds : best;
        }
        if (rank == 0) printf(" %.0f |", 1e9 * best / count);
    }
    if (rank == 0) puts("");
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    report("Posted receive", receives);
    report("Communicator", communicators);
    report("Datatype element", elements);
    return MPI_Finalize();
}
