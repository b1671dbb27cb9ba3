// Neighbourhood collectives: open and periodic grids, dimensions of size 1 and 2, repeated edges and lone ranks.
// ranks: 1 2 4
#include "forms.h"
#include "items.h"

/* Block i comes from the rank `sources[i]`, which sent it as its block `as[i]`. */
typedef struct {
    MPI_Comm comm;
    int in, out, sources[MOST_BLOCKS], as[MOST_BLOCKS];
} Edges;

typedef enum { ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV, ALLTOALLW } Kind;

static int key(Kind kind, int rank, int block) { return 32 * rank + (kind <= ALLGATHERV ? 0 : block); }

static int items_in(Kind kind, int key) { return kind == ALLGATHER || kind == ALLTOALL ? 3 : (key + key / 32) % 4; }

static void exchange(const Edges *e, Kind kind) {
    MPI_Comm comm = e->comm;
    int rank = rank_in(comm), sent[MOST_BLOCKS], received[MOST_BLOCKS];
    int out = kind <= ALLGATHERV ? 1 : e->out, scattered = kind != ALLGATHER && kind != ALLTOALL;
    for (int i = 0; i < out; i++) sent[i] = items_in(kind, key(kind, rank, i));
    for (int i = 0; i < e->in; i++) received[i] = items_in(kind, key(kind, abs(e->sources[i]), e->as[i]));
    Items s = new_items(rank + form, out, sent, scattered), r = new_items(kind + form, e->in, received, scattered);
    for (int i = 0; i < out; i++) fill(&s, i, key(kind, rank, i));
    for (int i = 0; i < e->in; i++)
        if (e->sources[i] != MPI_PROC_NULL) expect(&r, i, key(kind, e->sources[i], e->as[i]));

    if (kind == ALLGATHER)
        OK(CALL(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, s.ints, s.counts[0], s.type, r.ints, r.counts[0],
                r.type, comm));
    if (kind == ALLGATHERV)
        OK(CALL_EITHER(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv,
                       (s.ints, s.counts[0], s.type, r.ints, r.counts, r.displs, r.type, comm),
                       (s.ints, s.counts[0], s.type, r.ints, r.large_counts, r.large_displs, r.type, comm)));
    if (kind == ALLTOALL)
        OK(CALL(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, s.ints, s.counts[0], s.type, r.ints, r.counts[0], r.type,
                comm));
    if (kind == ALLTOALLV)
        OK(CALL_EITHER(
            MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv,
            (s.ints, s.counts, s.displs, s.type, r.ints, r.counts, r.displs, r.type, comm),
            (s.ints, s.large_counts, s.large_displs, s.type, r.ints, r.large_counts, r.large_displs, r.type, comm)));
    if (kind == ALLTOALLW)
        OK(CALL_EITHER(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw,
                       (s.ints, s.counts, s.large_offsets, s.types, r.ints, r.counts, r.large_offsets, r.types, comm),
                       (s.ints, s.large_counts, s.large_offsets, s.types, r.ints, r.large_counts, r.large_offsets,
                        r.types, comm)));
    CHECK_EQ(first_wrong(&s), -1);
    CHECK_EQ(first_wrong(&r), -1);
}

static void exchange_in_every_way(Edges *edges) {
    for (form = 0; form < FORMS; form++)
        for (Kind kind = ALLGATHER; kind <= ALLTOALLW; kind++) exchange(edges, kind);
    OK(MPI_Comm_free(&edges->comm));
}

static void grid(int rows, int periodic) {
    Edges e = {.in = 4, .out = 4, .as = {1, 0, 3, 2}};
    int dims[] = {rows, size_of(MPI_COMM_WORLD) / rows}, periods[] = {periodic, periodic};
    OK(MPI_Cart_create(MPI_COMM_WORLD, 2, dims, periods, 0, &e.comm));
    for (int dim = 0; dim < 2; dim++) OK(MPI_Cart_shift(e.comm, dim, 1, &e.sources[2 * dim], &e.sources[2 * dim + 1]));
    exchange_in_every_way(&e);
}

/* Each rank but the last sends twice to the next one, and once to rank 0 in between. */
static void chain(void) {
    Edges e = {0};
    int rank = rank_in(MPI_COMM_WORLD), last = size_of(MPI_COMM_WORLD) - 1, destinations[] = {rank + 1, 0, rank + 1};
    int weights[MOST_BLOCKS] = {0};
    e.out = rank < last ? 3 : 0;
    for (int i = 0; i < (rank == 0 ? last : 2); i++, e.in++) {
        e.sources[i] = rank == 0 ? i : rank - 1;
        e.as[i] = rank == 0 ? 1 : 2 * i;
    }
    OK(MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, e.in, e.sources, weights, e.out, destinations, weights,
                                      MPI_INFO_NULL, 0, &e.comm));
    exchange_in_every_way(&e);
}

/* Everybody is a neighbour of rank 0. */
static void star(void) {
    Edges e = {0};
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD), index[MOST_BLOCKS], links[MOST_BLOCKS] = {0};
    for (int node = 0; node < size; node++) index[node] = size - 1 + node;
    for (int i = 0; i < size - 1; i++) links[i] = i + 1;
    e.in = e.out = rank == 0 ? size - 1 : 1;
    for (int i = 0; i < e.in; i++) e.sources[i] = rank == 0 ? i + 1 : 0, e.as[i] = rank == 0 ? 0 : rank - 1;
    OK(MPI_Graph_create(MPI_COMM_WORLD, size, index, links, 0, &e.comm));
    exchange_in_every_way(&e);
}

int main(int argc, char **argv) {
    OK(MPI_Init(&argc, &argv));
    make_shapes();
    for (int rows = 1; rows <= 2 && rows <= size_of(MPI_COMM_WORLD); rows++)
        for (int periodic = 0; periodic < 2; periodic++) grid(rows, periodic);
    chain();
    star();
    free_shapes();
    return MPI_Finalize();
}
