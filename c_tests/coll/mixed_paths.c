// Each rank in turn has a datatype with gaps, or none has, so that ranks on the fast path of messages meet others.
// ranks: 2 3 4 5
#include "check.h"

#define WORLD MPI_COMM_WORLD
enum { MOST = 5000, MOST_RANKS = 5 };
static const int COUNTS[] = {0, 1, 512, 513, MOST};

static int rank, size, count, stride, counts[MOST_RANKS], places[MOST_RANKS];
static MPI_Datatype type;
static int out[2 * MOST * MOST_RANKS], in[2 * MOST * MOST_RANKS];

static int item(int from, int to, int at) { return 100000 * from + 10000 * to + at; }

static void fill(int *blocks, int block, int to) {
    for (int at = 0; at < count; at++) blocks[(block * count + at) * stride] = item(rank, to, at);
}

static void expect(int block, int from, int to) {
    for (int at = 0; at < count; at++) CHECK_EQ(in[(block * count + at) * stride], item(from, to, at));
}

static void clear(void) { memset(in, 0xff, sizeof *in * size * count * stride); }

static void gathers(int root, int is_in_place) {
    for (int form = 0; form < 4; form++) {
        int is_mine = form >= 2 || rank == root;
        const void *mine = is_in_place && is_mine ? MPI_IN_PLACE : out;
        clear();
        if (mine == out) fill(out, 0, 0);
        else fill(in, rank, 0);
        if (form == 0) OK(MPI_Gather(mine, count, type, in, count, type, root, WORLD));
        if (form == 1) OK(MPI_Gatherv(mine, count, type, in, counts, places, type, root, WORLD));
        if (form == 2) OK(MPI_Allgather(mine, count, type, in, count, type, WORLD));
        if (form == 3) OK(MPI_Allgatherv(mine, count, type, in, counts, places, type, WORLD));
        for (int from = 0; is_mine && from < size; from++) expect(from, from, 0);
    }
}

static void scatters(int root, int is_in_place) {
    void *mine = is_in_place && rank == root ? MPI_IN_PLACE : in;
    for (int to = 0; to < size; to++) fill(out, to, to);
    for (int form = 0; form < 2; form++) {
        clear();
        if (form == 0) OK(MPI_Scatter(out, count, type, mine, count, type, root, WORLD));
        if (form == 1) OK(MPI_Scatterv(out, counts, places, type, mine, count, type, root, WORLD));
        if (mine == in) expect(0, root, rank);
    }
    OK(MPI_Alltoall(out, count, type, in, count, type, WORLD));
    for (int from = 0; from < size; from++) expect(from, from, rank);
}

static void expect_sum_of(int terms) {
    for (int at = 0; terms > 0 && at < count; at++) CHECK_EQ(in[at], item(terms * (terms - 1) / 2, 0, terms * at));
}

/* A reduction has one datatype everywhere, and a first rank need name no result. */
static void reductions(int root, int is_in_place) {
    for (int form = 0; form < 3; form++) {
        const void *mine = is_in_place && (form > 0 || rank == root) ? MPI_IN_PLACE : out;
        for (int at = 0; at < count; at++) (mine == out ? out : in)[at] = item(rank, 0, at);
        if (form == 0) OK(MPI_Reduce(mine, rank == root ? in : NULL, count, MPI_INT, MPI_SUM, root, WORLD));
        if (form == 1) OK(MPI_Scan(mine, in, count, MPI_INT, MPI_SUM, WORLD));
        if (form == 2) OK(MPI_Exscan(mine, rank == 0 && mine == out && root ? NULL : in, count, MPI_INT, MPI_SUM, WORLD));
        expect_sum_of(form == 0 ? (rank == root) * size : rank + (form == 1));
    }
}

int main(void) {
    MPI_Datatype spaced;
    OK(MPI_Init(NULL, NULL));
    rank = rank_in(WORLD), size = size_of(WORLD);
    OK(MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced));
    OK(MPI_Type_commit(&spaced));
    for (int turn = 0; turn < (size + 1) * LENGTH(COUNTS); turn++) {
        count = COUNTS[turn / (size + 1)], stride = turn % (size + 1) == rank ? 2 : 1;
        type = stride == 2 ? spaced : MPI_INT;
        for (int peer = 0; peer < size; peer++) counts[peer] = count, places[peer] = peer * count;
        for (int is_in_place = 0; is_in_place < 2; is_in_place++) {
            gathers(turn % size, is_in_place);
            scatters(turn % size, is_in_place);
            reductions(turn % size, is_in_place);
        }
    }
    OK(MPI_Type_free(&spaced));
    OK(MPI_Finalize());
}
