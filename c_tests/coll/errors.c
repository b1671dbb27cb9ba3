// Bad arguments give their error class, and a truncated rank does not leave the others waiting.
// ranks: 4
// unchecked: its collectives disagree on purpose
// transports: sm ofi
// settings: STARLING_COLL=tree
#include "forms.h"

#define WORLD MPI_COMM_WORLD

static int rank, in[16], out[16];

static void bad_arguments(void) {
    int ones[] = {1, 1, 1, 1}, negative[] = {1, 1, -1, 1}, displs[] = {0, 1, 2, 3};
    MPI_Datatype uncommitted, nulls[] = {MPI_INT, MPI_DATATYPE_NULL, MPI_INT, MPI_INT};
    OK(MPI_Type_contiguous(2, MPI_INT, &uncommitted));
    FAILS(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
    for (form = 0; form < FORMS; form++) {
        FAILS(CALL(MPI_Bcast, MPI_Ibcast, in, 1, MPI_INT, 4, WORLD), MPI_ERR_ROOT);
        FAILS(CALL(MPI_Bcast, MPI_Ibcast, in, 1, MPI_INT, MPI_ROOT, WORLD), MPI_ERR_ROOT);
        FAILS(CALL(MPI_Bcast, MPI_Ibcast, in, -1, MPI_INT, 0, WORLD), MPI_ERR_COUNT);
        FAILS(CALL(MPI_Bcast, MPI_Ibcast, in, 1, uncommitted, 0, WORLD), MPI_ERR_TYPE);
        FAILS(CALL(MPI_Bcast, MPI_Ibcast, NULL, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER);
        FAILS(CALL(MPI_Bcast, MPI_Ibcast, MPI_IN_PLACE, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER);
        FAILS(CALL(MPI_Allreduce, MPI_Iallreduce, in, out, 1, MPI_INT, MPI_OP_NULL, WORLD), MPI_ERR_OP);
        FAILS(CALL(MPI_Allreduce, MPI_Iallreduce, in, out, 1, MPI_INT, MPI_REPLACE, WORLD), MPI_ERR_OP);
        FAILS(CALL(MPI_Allreduce, MPI_Iallreduce, in, out, 1, MPI_FLOAT, MPI_BAND, WORLD), MPI_ERR_OP);
        FAILS(CALL(MPI_Allreduce, MPI_Iallreduce, in, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
        FAILS(CALL(MPI_Allreduce, MPI_Iallreduce, in, NULL, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
        FAILS(CALL(MPI_Allgather, MPI_Iallgather, in, 1, MPI_INT, out, 1, MPI_DATATYPE_NULL, WORLD), MPI_ERR_TYPE);
        FAILS(CALL(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, in, 1, MPI_INT, out, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY);
    }
    FAILS(MPI_Reduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, (rank + 1) % 4, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Gather(MPI_IN_PLACE, 1, MPI_INT, out, 1, MPI_INT, (rank + 1) % 4, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Alltoallv(in, negative, displs, MPI_INT, out, ones, displs, MPI_INT, WORLD), MPI_ERR_COUNT);
    FAILS(MPI_Alltoallv(in, ones, displs, MPI_INT, out, ones, NULL, MPI_INT, WORLD), MPI_ERR_ARG);
    FAILS(MPI_Alltoallw(in, ones, displs, nulls, out, ones, displs, nulls, WORLD), MPI_ERR_TYPE);
    FAILS(MPI_Reduce_scatter(in, out, negative, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT);
    OK(MPI_Type_free(&uncommitted));
}

static void not_between_groups(void) {
    MPI_Comm half, inter;
    OK(MPI_Comm_split(WORLD, rank % 2, 0, &half));
    OK(MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &inter));
    FAILS(MPI_Scan(in, out, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM);
    FAILS(MPI_Allreduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER);
    FAILS(MPI_Bcast(in, 1, MPI_INT, 2, inter), MPI_ERR_ROOT);
    OK(MPI_Comm_free(&inter));
    OK(MPI_Comm_free(&half));
}

/* Rank 2 has too little room. In the tree it has a child, which must still get a message. */
static void truncation(void) {
    for (form = 0; form < FORMS; form++) {
        int data[] = {rank, rank, rank};
        FAILS(CALL(MPI_Bcast, MPI_Ibcast, data, rank == 2 ? 2 : 3, MPI_INT, 0, WORLD), rank == 2 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
        CHECK(data[1] == 0 && (rank != 2 || data[2] == 2));
        FAILS(CALL(MPI_Gather, MPI_Igather, in, 2, MPI_INT, out, 1, MPI_INT, 2, WORLD), rank == 2 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    }
    OK(MPI_Allreduce(&rank, out, 1, MPI_INT, MPI_SUM, WORLD));
    CHECK_EQ(out[0], 6);
}

int main(int argc, char **argv) {
    OK(MPI_Init(&argc, &argv));
    return_errors();
    rank = rank_in(WORLD);
    bad_arguments();
    not_between_groups();
    truncation();
    return MPI_Finalize();
}
