// Grids, graphs and distributed graphs.
// ranks: 7
#include "works.h"

static int rank, size;

static int kind_of(MPI_Comm comm) {
    int kind;
    OK(MPI_Topo_test(comm, &kind));
    return kind;
}

static void check_grid(MPI_Comm grid) {
    int ndims, dims[2], periods[2], coords[2], source, dest;
    CHECK_EQ(kind_of(grid), MPI_CART);
    OK(MPI_Cartdim_get(grid, &ndims));
    OK(MPI_Cart_get(grid, 2, dims, periods, coords));
    CHECK(ndims == 2 && dims[0] == 3 && dims[1] == 2 && periods[0] && !periods[1]);
    CHECK(coords[0] == rank / 2 && coords[1] == rank % 2);
    OK(MPI_Cart_coords(grid, 4, 2, coords));
    CHECK(coords[0] == 2 && coords[1] == 0);
    OK(MPI_Cart_rank(grid, (int[]){-1, 1}, &dest));
    CHECK_EQ(dest, 5);
    OK(MPI_Cart_shift(grid, 0, 4, &source, &dest));
    CHECK(source == (rank + 4) % 6 && dest == (rank + 2) % 6);
    OK(MPI_Cart_shift(grid, 1, 1, &source, &dest));
    CHECK_EQ(source, rank % 2 ? rank - 1 : MPI_PROC_NULL);
    CHECK_EQ(dest, rank % 2 ? MPI_PROC_NULL : rank + 1);

    FAILS(MPI_Cart_rank(grid, (int[]){0, 2}, &dest), MPI_ERR_ARG);
    FAILS(MPI_Cart_coords(grid, 6, 2, coords), MPI_ERR_RANK);
    FAILS(MPI_Cart_coords(grid, 0, 1, coords), MPI_ERR_ARG);
    FAILS(MPI_Cart_shift(grid, 2, 1, &source, &dest), MPI_ERR_ARG);
    FAILS(MPI_Graphdims_get(grid, &source, &dest), MPI_ERR_TOPOLOGY);
}

static void grids(void) {
    int dims[2] = {0, 0}, periods[2] = {1, 0}, mapped, ndims;
    MPI_Comm grid, copy, sub;
    OK(MPI_Dims_create(6, 2, dims));
    FAILS(MPI_Dims_create(7, 2, dims), MPI_ERR_DIMS);
    FAILS(MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){4, 2}, periods, 0, &grid), MPI_ERR_ARG);
    FAILS(MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){-1, 2}, periods, 0, &grid), MPI_ERR_DIMS);
    OK(MPI_Cart_map(MPI_COMM_WORLD, 2, dims, periods, &mapped));
    CHECK_EQ(mapped, rank < 6 ? rank : MPI_UNDEFINED);
    OK(MPI_Cart_create(MPI_COMM_WORLD, 2, dims, periods, 1, &grid));
    CHECK_EQ(grid == MPI_COMM_NULL, rank == 6);
    if (rank == 6) return;

    OK(MPI_Comm_dup(grid, &copy));
    check_grid(copy);
    check_and_free(&copy, rank, 6);
    OK(MPI_Comm_split(grid, 0, 0, &copy));
    CHECK_EQ(kind_of(copy), MPI_UNDEFINED);
    OK(MPI_Comm_free(&copy));

    OK(MPI_Cart_sub(grid, (int[]){1, 0}, &sub));
    OK(MPI_Cart_get(sub, 1, dims, periods, &mapped));
    CHECK(dims[0] == 3 && periods[0] && mapped == rank / 2);
    check_and_free(&sub, rank / 2, 3);
    OK(MPI_Cart_sub(grid, (int[]){0, 0}, &sub));
    OK(MPI_Cartdim_get(sub, &ndims));
    CHECK_EQ(ndims, 0);
    OK(MPI_Cart_rank(sub, NULL, &mapped));
    CHECK_EQ(mapped, 0);
    check_and_free(&sub, 0, 1);
    OK(MPI_Comm_free(&grid));
}

static void graphs(void) {
    int index[] = {2, 3, 3, 6}, edges[] = {1, 3, 0, 0, 3, 0}, got_index[4], got[6], nodes, count;
    MPI_Comm graph;
    FAILS(MPI_Graph_create(MPI_COMM_WORLD, 3, index, edges, 0, &graph), MPI_ERR_ARG);
    OK(MPI_Graph_create(MPI_COMM_WORLD, 0, NULL, NULL, 0, &graph));
    CHECK(graph == MPI_COMM_NULL);
    OK(MPI_Graph_map(MPI_COMM_WORLD, 4, index, edges, &nodes));
    CHECK_EQ(nodes, rank < 4 ? rank : MPI_UNDEFINED);
    OK(MPI_Graph_create(MPI_COMM_WORLD, 4, index, edges, 0, &graph));
    CHECK_EQ(graph == MPI_COMM_NULL, rank >= 4);
    if (rank >= 4) return;

    CHECK_EQ(kind_of(graph), MPI_GRAPH);
    OK(MPI_Graphdims_get(graph, &nodes, &count));
    CHECK(nodes == 4 && count == 6);
    OK(MPI_Graph_get(graph, 4, 6, got_index, got));
    CHECK(!memcmp(got_index, index, sizeof index) && !memcmp(got, edges, sizeof edges));
    OK(MPI_Graph_neighbors_count(graph, 3, &count));
    OK(MPI_Graph_neighbors(graph, 3, 6, got));
    CHECK(count == 3 && got[0] == 0 && got[1] == 3 && got[2] == 0);
    FAILS(MPI_Graph_neighbors_count(graph, 4, &count), MPI_ERR_RANK);
    check_and_free(&graph, rank, 4);
}

/* Rank r has an edge of weight r to the next rank, then one of weight 100 + r to itself. */
static void check_ring(MPI_Comm *ring, int is_weighted) {
    int in, out, weighted, sources[2], dests[2], in_weights[2] = {-1, -1}, out_weights[2];
    int before = (rank + size - 1) % size;
    CHECK_EQ(kind_of(*ring), MPI_DIST_GRAPH);
    OK(MPI_Dist_graph_neighbors_count(*ring, &in, &out, &weighted));
    CHECK(in == 2 && out == 2 && weighted == is_weighted);
    OK(MPI_Dist_graph_neighbors(*ring, 2, sources, in_weights, 2, dests, out_weights));
    int own = sources[1] == rank;
    CHECK(sources[own] == rank && sources[!own] == before && dests[0] == (rank + 1) % size && dests[1] == rank);
    if (is_weighted) CHECK(in_weights[!own] == before && in_weights[own] == 100 + rank && out_weights[0] == rank);
    else CHECK_EQ(in_weights[0], -1);
    check_and_free(ring, rank, size);
}

static void distributed_graphs(void) {
    int before = (rank + size - 1) % size, after = (rank + 1) % size, in, out, weighted;
    /* Through variables, or the compiler takes these addresses for arrays that are too short. */
    int *volatile unweighted = MPI_UNWEIGHTED, *volatile no_weights = MPI_WEIGHTS_EMPTY;
    MPI_Comm ring;
    OK(MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 2, (int[]){before, rank}, (int[]){before, 100 + rank}, 2,
                                      (int[]){after, rank}, (int[]){rank, 100 + rank}, MPI_INFO_NULL, 0, &ring));
    check_ring(&ring, 1);
    OK(MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 2, (int[]){before, rank}, unweighted, 2, (int[]){after, rank},
                                      unweighted, MPI_INFO_NULL, 0, &ring));
    check_ring(&ring, 0);

    /* Each rank names the edges of the one before it. */
    int dests[] = {rank, before}, weights[] = {before, 100 + before};
    OK(MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &before, (int[]){2}, dests, weights, MPI_INFO_NULL, 1, &ring));
    check_ring(&ring, 1);
    OK(MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &before, (int[]){2}, dests, unweighted, MPI_INFO_NULL, 1, &ring));
    check_ring(&ring, 0);

    OK(MPI_Dist_graph_create(MPI_COMM_WORLD, 0, NULL, NULL, NULL, no_weights, MPI_INFO_NULL, 0, &ring));
    OK(MPI_Dist_graph_neighbors_count(ring, &in, &out, &weighted));
    CHECK(in == 0 && out == 0 && weighted);
    OK(MPI_Comm_free(&ring));
    FAILS(MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &size, (int[]){2}, dests, weights, MPI_INFO_NULL, 0, &ring), MPI_ERR_RANK);
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    return_errors();
    rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    CHECK_EQ(kind_of(MPI_COMM_WORLD), MPI_UNDEFINED);
    grids();
    graphs();
    distributed_graphs();
    OK(MPI_Finalize());
}
