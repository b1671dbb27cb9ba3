// Calls that other libraries have got wrong.
// ranks: 2 3
#include "check.h"

static int rank, size;

static void intercommunicator_reduce_with_unused_buffers_null(void) {
    MPI_Comm half, inter;
    int term = rank, sum = -1;
    OK(MPI_Comm_split(MPI_COMM_WORLD, rank == size - 1, 0, &half));
    OK(MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank == size - 1 ? 0 : size - 1, 0, &inter));
    if (rank == size - 1) OK(MPI_Reduce(&term, NULL, 1, MPI_INT, MPI_SUM, 0, inter));
    else if (rank == 0) OK(MPI_Reduce(NULL, &sum, 1, MPI_INT, MPI_SUM, MPI_ROOT, inter));
    else OK(MPI_Reduce(NULL, NULL, 1, MPI_INT, MPI_SUM, MPI_PROC_NULL, inter));
    CHECK_EQ(sum, rank == 0 ? size - 1 : -1);
    OK(MPI_Comm_free(&inter));
    OK(MPI_Comm_free(&half));
}

static void in_place_alltoallv_with_nothing_for_itself(void) {
    int data[3], counts[3], displs[] = {0, 1, 2};
    for (int peer = 0; peer < size; peer++) data[peer] = 10 * rank + peer, counts[peer] = peer != rank;
    OK(MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, data, counts, displs, MPI_INT, MPI_COMM_WORLD));
    for (int peer = 0; peer < size; peer++) CHECK_EQ(data[peer], 10 * peer + rank);
}

static void alltoallv_of_an_empty_type(void) {
    MPI_Datatype empty;
    int sent[] = {rank, rank, rank}, received[3], threes[] = {3, 3, 3}, zeros[3] = {0}, ones[] = {1, 1, 1};
    int displs[] = {0, 1, 2};
    OK(MPI_Type_contiguous(0, MPI_INT, &empty));
    OK(MPI_Type_commit(&empty));
    OK(MPI_Alltoallv(sent, threes, zeros, empty, received, zeros, zeros, MPI_INT, MPI_COMM_WORLD));
    OK(MPI_Alltoallv(sent, ones, displs, MPI_INT, received, ones, displs, MPI_INT, MPI_COMM_WORLD));
    for (int peer = 0; peer < size; peer++) CHECK_EQ(received[peer], peer);
    OK(MPI_Type_free(&empty));
}

/* Each rank sends to the next one only, from MPI_BOTTOM, and names no type for the others. */
static void alltoallw_with_null_types(void) {
    int received = -1, next = (rank + 1) % size, previous = (rank + size - 1) % size;
    int send_counts[3] = {0}, recv_counts[3] = {0}, zeros[3] = {0}, one = 1;
    MPI_Datatype send_types[] = {MPI_DATATYPE_NULL, MPI_DATATYPE_NULL, MPI_DATATYPE_NULL};
    MPI_Datatype recv_types[] = {MPI_DATATYPE_NULL, MPI_DATATYPE_NULL, MPI_DATATYPE_NULL};
    MPI_Aint address;
    OK(MPI_Get_address(&rank, &address));
    OK(MPI_Type_create_hindexed(1, &one, &address, MPI_INT, &send_types[next]));
    OK(MPI_Type_commit(&send_types[next]));
    send_counts[next] = recv_counts[previous] = 1;
    recv_types[previous] = MPI_INT;
    OK(MPI_Alltoallw(MPI_BOTTOM, send_counts, zeros, send_types, &received, recv_counts, zeros, recv_types, MPI_COMM_WORLD));
    CHECK_EQ(received, previous);
    OK(MPI_Type_free(&send_types[next]));
}

#define CHECK_UNSIGNED_MIN(type, datatype)                                                                             \
    do {                                                                                                               \
        type term = rank == 1 ? 0 : (type)-1, least = 1;                                                               \
        OK(MPI_Allreduce(&term, &least, 1, datatype, MPI_MIN, MPI_COMM_WORLD));                                        \
        CHECK_EQ(least, 0);                                                                                            \
    } while (0)

/* The padding of a pair type is not sent, so the library packs it. */
static void maxloc_prefers_the_lowest_index(void) {
    struct {
        double value;
        int index;
    } pairs[2] = {{1.5, rank}, {rank, rank}};
    OK(MPI_Allreduce(MPI_IN_PLACE, pairs, 2, MPI_DOUBLE_INT, MPI_MAXLOC, MPI_COMM_WORLD));
    CHECK(pairs[0].value == 1.5 && pairs[0].index == 0 && pairs[1].value == size - 1 && pairs[1].index == size - 1);
}

static void exscan_without_a_buffer_at_rank_0(void) {
    int one = 1, below = -1;
    OK(MPI_Exscan(&one, rank == 0 ? NULL : &below, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    CHECK_EQ(below, rank == 0 ? -1 : rank);
}

/* A root's buffer is only read. */
static void bcast_of_constants(void) {
    static const int constants[100000] = {7, [99999] = 8};
    static int copy[LENGTH(constants)];
    OK(MPI_Bcast(rank == 1 ? (int *)constants : copy, LENGTH(copy), MPI_INT, 1, MPI_COMM_WORLD));
    CHECK(rank == 1 || memcmp(copy, constants, sizeof copy) == 0);
}

/* Contiguous data takes a shorter path, which must meet the other. */
static void bcast_with_gaps_at_one_rank(int count, int root, int gapped) {
    int data[2 * 2049 + 1], stride = rank == gapped ? 2 : 1;
    MPI_Datatype spaced;
    OK(MPI_Type_create_resized(MPI_INT, 0, stride * sizeof(int), &spaced));
    OK(MPI_Type_commit(&spaced));
    for (int i = 0; i < LENGTH(data); i++) data[i] = rank == root ? i / stride : -1;
    OK(MPI_Bcast(data, count, spaced, root, MPI_COMM_WORLD));
    for (int i = 0; i < LENGTH(data) && rank != root; i++)
        CHECK_EQ(data[i], i % stride == 0 && i / stride < count ? i / stride : -1);
    OK(MPI_Type_free(&spaced));
}

int main(int argc, char **argv) {
    OK(MPI_Init(&argc, &argv));
    rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    intercommunicator_reduce_with_unused_buffers_null();
    in_place_alltoallv_with_nothing_for_itself();
    alltoallv_of_an_empty_type();
    alltoallw_with_null_types();
    OK(MPI_Allreduce(NULL, NULL, 0, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    CHECK_UNSIGNED_MIN(unsigned char, MPI_UNSIGNED_CHAR);
    CHECK_UNSIGNED_MIN(unsigned short, MPI_UNSIGNED_SHORT);
    CHECK_UNSIGNED_MIN(unsigned, MPI_UNSIGNED);
    CHECK_UNSIGNED_MIN(unsigned long, MPI_UNSIGNED_LONG);
    CHECK_UNSIGNED_MIN(unsigned long long, MPI_UNSIGNED_LONG_LONG);
    maxloc_prefers_the_lowest_index();
    exscan_without_a_buffer_at_rank_0();
    bcast_of_constants();
    const int counts[] = {0, 2, 20, 2048, 2049};
    for (int i = 0; i < LENGTH(counts); i++)
        for (int roles = 0; roles < size * size; roles++) bcast_with_gaps_at_one_rank(counts[i], roles / size, roles % size);
    return MPI_Finalize();
}
