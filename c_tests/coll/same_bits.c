// A floating-point reduction gives the bits of one fixed tree, whatever the algorithm, length, root and placement. Only a
// long one that spans hosts does not, unless asked to: it gives the same bits to all ranks and in every call.
// ranks: 7
// transports: sm mixed ofi
// settings: STARLING_COLL=direct
// settings: STARLING_COLL=direct-bulk
// settings: STARLING_COLL=star
// settings: STARLING_COLL=tree
// settings: STARLING_COLL=tree-bulk
// settings: STARLING_COLL=hosts
// settings: STARLING_COLL=hosts STARLING_REDUCTIONS=invariant
// settings: STARLING_REDUCTIONS=invariant
#include "check.h"

enum { LONGEST = 9000 };

/* Signs and magnitudes vary so much that any other order of additions rounds differently. */
static double term(int rank, int i) {
    uint64_t bits = (uint64_t)(rank * LONGEST + i + 1) * 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 31) * 0xbf58476d1ce4e5b9u;
    return (double)(int64_t)bits / (double)(1 << (bits >> 20) % 16) / 3;
}

/* The tree that the manual describes, without the ranks from `limit` on. */
static double tree(int size, int limit, int i, int nodes, int node) {
    int first = (node * size + nodes - 1) / nodes, end = ((node + 1) * size + nodes - 1) / nodes;
    int middle = ((2 * node + 1) * size + 2 * nodes - 1) / (2 * nodes);
    if (end - first == 1) return term(first, i);
    double left = tree(size, limit, i, 2 * nodes, 2 * node);
    return middle < limit ? left + tree(size, limit, i, 2 * nodes, 2 * node + 1) : left;
}

static void compare(const char *call, const double *sums, int count, int skip, int size, int limit) {
    for (int i = 0; i < count; i++) {
        double expected = tree(size, limit, skip + i, 1, 0);
        if (sums[i] != expected) FAIL("%s on %d ranks: element %d of %d is %a, not %a", call, size, i, count, sums[i], expected);
    }
}

static void reduce_in_every_way(MPI_Comm comm, int count) {
    static double terms[LONGEST], sums[LONGEST];
    int rank = rank_in(comm), size = size_of(comm), root = count % size, block = count / size;
    for (int i = 0; i < count; i++) terms[i] = term(rank, i);
    OK(MPI_Allreduce(terms, sums, count, MPI_DOUBLE, MPI_SUM, comm));
    compare("Allreduce", sums, count, 0, size, size);
    OK(MPI_Scan(terms, sums, count, MPI_DOUBLE, MPI_SUM, comm));
    compare("Scan", sums, count, 0, size, rank + 1);
    OK(MPI_Reduce(terms, sums, count, MPI_DOUBLE, MPI_SUM, root, comm));
    if (rank == root) compare("Reduce", sums, count, 0, size, size);
    OK(MPI_Exscan(terms, sums, count, MPI_DOUBLE, MPI_SUM, comm));
    if (rank > 0) compare("Exscan", sums, count, 0, size, rank);
    OK(MPI_Reduce_scatter_block(terms, sums, block, MPI_DOUBLE, MPI_SUM, comm));
    compare("Reduce_scatter_block", sums, block, rank * block, size, size);
}

static int may_combine_hosts(void) {
    const char *module = getenv("STARLING_COLL");
    return !getenv("STARLING_REDUCTIONS") && getenv("STARLING_RANKS_PER_HOST") && (!module || !strcmp(module, "hosts"));
}

static void reduce_repeatably(MPI_Comm comm) {
    static double terms[LONGEST], sums[LONGEST], again[LONGEST];
    int rank = rank_in(comm), size = size_of(comm), block = LONGEST / size;
    for (int i = 0; i < LONGEST; i++) terms[i] = term(rank, i);
    OK(MPI_Allreduce(terms, sums, LONGEST, MPI_DOUBLE, MPI_SUM, comm));
    for (int i = 0; i < LONGEST; i++) {
        double error = sums[i] - tree(size, size, i, 1, 0);
        CHECK(-1e5 < error && error < 1e5);
    }
    for (int root = 0; root < size; root++) {
        OK(MPI_Reduce(terms, again, LONGEST, MPI_DOUBLE, MPI_SUM, root, comm));
        if (rank == root) CHECK(!memcmp(again, sums, sizeof sums));
    }
    OK(MPI_Reduce_scatter_block(terms, again, block, MPI_DOUBLE, MPI_SUM, comm));
    CHECK(!memcmp(again, sums + rank * block, block * sizeof *sums));
}

int main(int argc, char **argv) {
    OK(MPI_Init(&argc, &argv));
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD), differing = 0;
    for (int i = 0; i < 100; i++) {
        double in_order = term(0, i);
        for (int other = 1; other < size; other++) in_order += term(other, i);
        differing += in_order != tree(size, size, i, 1, 0);
    }
    CHECK(differing > 10);

    for (int cut = 0; cut < 4; cut++) {
        MPI_Comm comm;
        OK(MPI_Comm_split(MPI_COMM_WORLD, rank < cut, rank * (cut + 1) % size, &comm));
        const int counts[] = {1, 3, 100, 2048};
        for (int i = 0; i < LENGTH(counts); i++) reduce_in_every_way(comm, counts[i]);
        if (may_combine_hosts()) reduce_repeatably(comm);
        else reduce_in_every_way(comm, LONGEST);
        OK(MPI_Comm_free(&comm));
    }
    return MPI_Finalize();
}
