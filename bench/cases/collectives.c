/* Collectives, called again and again with one root. The argument is the bytes of a block or of a vector. */
#include "timing.h"

#define TERMS ((double *)out)
#define RESULT ((double *)in)
#define COUNT ((int)(bytes / sizeof(double)))

static int counts[MOST_RANKS], places[MOST_RANKS];

static void stamp_blocks(long bytes, long step) {
    stamp(out, bytes, step), stamp(out + (size - 1) * bytes, bytes, step);
    for (int peer = 0; peer < size; peer++) counts[peer] = bytes, places[peer] = peer * bytes;
}

static void stamp_all_blocks(long bytes, long step) {
    stamp_blocks(bytes, step);
    for (int peer = 1; peer < size - 1; peer++) stamp(out + peer * bytes, bytes, step);
}

static void set_terms(double *terms, int count, long step) { terms[0] = terms[count - 1] = step; }
static void check_sum(int count, long sum) { require(RESULT[0] == sum && RESULT[count - 1] == sum, "sum"); }

static void bcast(long bytes, long step) {
    if (rank == 0) stamp(in, bytes, step);
    MPI_Bcast(in, bytes, MPI_BYTE, 0, WORLD);
    check(in, bytes, step);
}

static void ibcast(long bytes, long step) {
    MPI_Request request;
    if (rank == 0) stamp(in, bytes, step);
    MPI_Ibcast(in, bytes, MPI_BYTE, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check(in, bytes, step);
}

static void gather(long bytes, long step) {
    stamp(out, bytes, step);
    MPI_Gather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, 0, WORLD);
    if (rank == 0) check(in, size * bytes, step);
}

static void gatherv(long bytes, long step) {
    stamp_blocks(bytes, step);
    MPI_Gatherv(out, bytes, MPI_BYTE, in, counts, places, MPI_BYTE, 0, WORLD);
    if (rank == 0) check(in, size * bytes, step);
}

static void scatter(long bytes, long step) {
    stamp_all_blocks(bytes, step);
    MPI_Scatter(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, 0, WORLD);
    check(in, bytes, step);
}

static void scatterv(long bytes, long step) {
    stamp_all_blocks(bytes, step);
    MPI_Scatterv(out, counts, places, MPI_BYTE, in, bytes, MPI_BYTE, 0, WORLD);
    check(in, bytes, step);
}

static void allgather(long bytes, long step) {
    stamp(out, bytes, step);
    MPI_Allgather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD);
    check(in, size * bytes, step);
}

static void allgatherv(long bytes, long step) {
    stamp_blocks(bytes, step);
    MPI_Allgatherv(out, bytes, MPI_BYTE, in, counts, places, MPI_BYTE, WORLD);
    check(in, size * bytes, step);
}

static void alltoall(long bytes, long step) {
    stamp_all_blocks(bytes, step);
    MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD);
    check(in, size * bytes, step);
}

static void alltoall_in_place(long bytes, long step) {
    for (int peer = 0; peer < size; peer++) stamp(in + peer * bytes, bytes, step + rank);
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_BYTE, in, bytes, MPI_BYTE, WORLD);
    check(in, bytes, step);
}

static void ialltoall(long bytes, long step) {
    MPI_Request request;
    stamp_all_blocks(bytes, step);
    MPI_Ialltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check(in, size * bytes, step);
}

static void neighbours(long bytes, long step) {
    static MPI_Comm ring = MPI_COMM_NULL;
    if (ring == MPI_COMM_NULL) MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &ring);
    stamp(out, bytes, step), stamp(out + bytes, bytes, step);
    MPI_Neighbor_alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, ring);
    check(in, 2 * bytes, step);
}

static void reduce(long bytes, long step) {
    set_terms(TERMS, COUNT, step);
    MPI_Reduce(out, in, COUNT, MPI_DOUBLE, MPI_SUM, 0, WORLD);
    if (rank == 0) check_sum(COUNT, size * step);
}

static void allreduce_with(MPI_Op op, long bytes, long step) {
    set_terms(TERMS, COUNT, step);
    MPI_Allreduce(out, in, COUNT, MPI_DOUBLE, op, WORLD);
    check_sum(COUNT, size * step);
}

static void allreduce(long bytes, long step) { allreduce_with(MPI_SUM, bytes, step); }

static void add(void *terms, void *sums, int *count, MPI_Datatype *type) {
    (void)type;
    for (int i = 0, end = *count; i < end; i++) ((double *)sums)[i] += ((double *)terms)[i];
}

static void allreduce_own_op(long bytes, long step) {
    static MPI_Op op = MPI_OP_NULL;
    if (op == MPI_OP_NULL) MPI_Op_create(add, 1, &op);
    allreduce_with(op, bytes, step);
}

static void allreduce_in_place(long bytes, long step) {
    set_terms(RESULT, COUNT, step + rank);
    MPI_Allreduce(MPI_IN_PLACE, in, COUNT, MPI_DOUBLE, MPI_MAX, WORLD);
    check_sum(COUNT, step + size - 1);
}

static void maxloc(long bytes, long step) {
    struct { double value; int rank; } *terms = (void *)out, *best = (void *)in;
    int count = (COUNT + 1) / 2;
    terms[count - 1].value = step + rank, terms[count - 1].rank = rank;
    MPI_Allreduce(terms, best, count, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
    require(best[count - 1].rank == size - 1, "maxloc");
}

static void iallreduce(long bytes, long step) {
    MPI_Request request;
    set_terms(TERMS, COUNT, step);
    MPI_Iallreduce(out, in, COUNT, MPI_DOUBLE, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check_sum(COUNT, size * step);
}

static void reduce_scatter(long bytes, long step) {
    for (int peer = 0; peer < size; peer++) set_terms(TERMS + peer * COUNT, COUNT, step);
    MPI_Reduce_scatter_block(out, in, COUNT, MPI_DOUBLE, MPI_SUM, WORLD);
    check_sum(COUNT, size * step);
}

static void scan(long bytes, long step) {
    set_terms(TERMS, COUNT, step);
    MPI_Scan(out, in, COUNT, MPI_DOUBLE, MPI_SUM, WORLD);
    check_sum(COUNT, (rank + 1) * step);
}

static void exscan(long bytes, long step) {
    set_terms(TERMS, COUNT, step);
    MPI_Exscan(out, in, COUNT, MPI_DOUBLE, MPI_SUM, WORLD);
    if (rank > 0) check_sum(COUNT, rank * step);
}

const struct Case COLLECTIVES[] = {
    {"bcast", bcast, 8, 1},
    {"ibcast", ibcast, 8, 1},
    {"gather", gather, 8, 1},
    {"gatherv", gatherv, 8, 1},
    {"scatter", scatter, 8, 1},
    {"scatterv", scatterv, 8, 1},
    {"allgather", allgather, 8, 1},
    {"allgatherv", allgatherv, 8, 1},
    {"alltoall", alltoall, 8, 1},
    {"alltoall-in-place", alltoall_in_place, 8, 1},
    {"ialltoall", ialltoall, 8, 1},
    {"neighbours", neighbours, 8, 1},
    {"reduce", reduce, 8, 1},
    {"allreduce", allreduce, 8, 1},
    {"allreduce-own-op", allreduce_own_op, 8, 1},
    {"allreduce-in-place", allreduce_in_place, 8, 1},
    {"maxloc", maxloc, 8, 1},
    {"iallreduce", iallreduce, 8, 1},
    {"reduce-scatter", reduce_scatter, 8, 1},
    {"scan", scan, 8, 1},
    {"exscan", exscan, 8, 1},
    {0},
};
