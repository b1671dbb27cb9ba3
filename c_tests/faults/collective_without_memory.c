// One rank has no memory for a collective: nobody waits, nothing touches its buffers later, and the next call works.
// ranks: 2 5
// settings: STARLING_COLL=tree-bulk
// unchecked: its collectives fail on purpose
#include "usage.h"

#define WORLD MPI_COMM_WORLD
enum { ITEMS = 6 * MIB, FORMS = 4 };
static int rank, size;

static void the_next_calls_work(void) {
    for (int i = 0; i < 12; i++) {
        int terms[3] = {1, rank, i}, sums[3];
        OK(MPI_Allreduce(terms, sums, 3, MPI_INT, MPI_SUM, WORLD));
        CHECK(sums[0] == size && sums[1] == size * (size - 1) / 2 && sums[2] == i * size);
    }
}

/* Data with gaps is packed for a reduction, and blocks are copied for an all-to-all in place. */
static int call(int form, int *data, MPI_Datatype spaced) {
    MPI_Request request;
    if (form == 0) return MPI_Allreduce(MPI_IN_PLACE, data, ITEMS, spaced, MPI_SUM, WORLD);
    if (form == 1) return MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, data, 2 * ITEMS / size, MPI_INT, WORLD);
    if (form == 2) return MPI_Reduce_scatter_block(MPI_IN_PLACE, data, ITEMS / size, spaced, MPI_SUM, WORLD);
    OK(MPI_Iallreduce(MPI_IN_PLACE, data, ITEMS, spaced, MPI_SUM, WORLD, &request));
    return MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(void) {
    MPI_Datatype spaced;
    OK(MPI_Init(NULL, NULL));
    return_errors();
    rank = rank_in(WORLD), size = size_of(WORLD);
    OK(MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced));
    OK(MPI_Type_commit(&spaced));
    int *data = calloc(2 * ITEMS, sizeof *data);
    the_next_calls_work();
    for (int form = 0; form < FORMS; form++) {
        rlim_t before = rank == 1 ? limit(RLIMIT_AS, mapped_bytes() + 6 * MIB) : 0;
        FAILS(call(form, data, spaced), MPI_ERR_NO_MEM);
        if (rank == 1) limit(RLIMIT_AS, before);
        memset(data, 7, 2 * ITEMS * sizeof *data);
        the_next_calls_work();
        CHECK(*(char *)data == 7 && memcmp(data, (char *)data + 1, 2 * ITEMS * sizeof *data - 1) == 0);
    }
    free(data);
    OK(MPI_Type_free(&spaced));
    OK(MPI_Finalize());
}
