// Two ranks combine long vectors, as they arrive or on their stages: in rank order, wherever the terms lie and whichever rank is late.
// ranks: 2 3
// transports: sm tcp ofi
#include "check.h"
#include <unistd.h>

enum { LONGEST = 131073 };
typedef enum { ALLREDUCE, IALLREDUCE, REDUCE, SCAN, KINDS } Kind;

/* Zeros of opposite signs compare equal, so the sign of their maximum tells which was on the left. */
static double term(int rank, int i) { return i % 5 == 0 ? (rank ? -0.0 : 0.0) : (i + rank) % 2 ? i + 0.5 : -i; }

static void combine(Kind kind, const void *mine, void *out, int count, MPI_Comm pair) {
    MPI_Request request;
    if (kind == ALLREDUCE) OK(MPI_Allreduce(mine, out, count, MPI_DOUBLE, MPI_MAX, pair));
    if (kind == IALLREDUCE) OK(MPI_Iallreduce(mine, out, count, MPI_DOUBLE, MPI_MAX, pair, &request));
    if (kind == IALLREDUCE) OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    if (kind == REDUCE && mine == MPI_IN_PLACE && rank_in(pair) == 0) mine = out;
    if (kind == REDUCE) OK(MPI_Reduce(mine, out, count, MPI_DOUBLE, MPI_MAX, 1, pair));
    if (kind == SCAN) OK(MPI_Scan(mine, out, count, MPI_DOUBLE, MPI_MAX, pair));
}

static void maxima_keep_rank_order(double *memory, int count, int round, MPI_Comm pair) {
    static double left[LONGEST], expected[LONGEST];
    int rank = rank_in(pair), is_in_place = round / KINDS % 2;
    Kind kind = round % KINDS;
    double *mine = memory + 1, *out = is_in_place ? mine : mine + LONGEST + 2;
    for (int i = 0; i < count; i++) mine[i] = term(rank, i), left[i] = term(0, i), expected[i] = term(1, i);
    OK(MPI_Reduce_local(left, expected, count, MPI_DOUBLE, MPI_MAX));
    out[count] = 42;
    if (round % 3 == rank) {
        usleep(500);
        // This takes in what has come, before there is a receive for it.
        OK(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, pair, &(int){0}, MPI_STATUS_IGNORE));
    }
    combine(kind, is_in_place ? MPI_IN_PLACE : mine, out, count, pair);
    if (rank == 1 || kind == ALLREDUCE || kind == IALLREDUCE) CHECK_EQ(memcmp(out, expected, count * sizeof *out), 0);
    CHECK(out[count] == 42);
}

/* Twelve packed bytes each, so that frames of whole cache lines would cut them. */
static void odd_elements_stay_whole(MPI_Comm pair) {
    static struct {
        double value;
        int index;
    } mine[LONGEST], best[LONGEST];
    int rank = rank_in(pair);
    for (int i = 0; i < LONGEST; i++) mine[i].value = i + (i + rank) % 2, mine[i].index = rank;
    OK(MPI_Allreduce(mine, best, LONGEST, MPI_DOUBLE_INT, MPI_MAXLOC, pair));
    for (int i = 0; i < LONGEST; i++) CHECK(best[i].value == i + 1 && best[i].index == 1 - i % 2);
}

/* Each element is the map x -> ax + b, and composing those does not commute. */
static void compose(void *first, void *second, int *count, MPI_Datatype *type) {
    (void)type;
    unsigned(*f)[2] = first, (*g)[2] = second;
    for (int i = 0; i < *count; i++) g[i][1] += g[i][0] * f[i][1], g[i][0] *= f[i][0];
}

static void own_operations_keep_rank_order(MPI_Comm pair) {
    static unsigned mine[LONGEST][2], both[LONGEST][2];
    unsigned rank = rank_in(pair);
    MPI_Datatype map;
    MPI_Op op;
    OK(MPI_Type_contiguous(2, MPI_UNSIGNED, &map));
    OK(MPI_Type_commit(&map));
    OK(MPI_Op_create(compose, 0, &op));
    for (unsigned i = 0; i < LONGEST; i++) mine[i][0] = 2 + rank, mine[i][1] = i + rank;
    OK(MPI_Allreduce(mine, both, LONGEST, map, op, pair));
    OK(MPI_Allreduce(MPI_IN_PLACE, mine, LONGEST, map, op, pair));
    for (unsigned i = 0; i < LONGEST; i++) CHECK(both[i][0] == 6 && both[i][1] == 4 * i + 1);
    CHECK_EQ(memcmp(mine, both, sizeof both), 0);
    OK(MPI_Op_free(&op));
    OK(MPI_Type_free(&map));
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    static double private[2 * LONGEST + 4];
    double *shared;
    MPI_Comm pair;
    int rank = rank_in(MPI_COMM_WORLD);
    OK(MPI_Alloc_mem(sizeof private, MPI_INFO_NULL, &shared));
    OK(MPI_Comm_split(MPI_COMM_WORLD, rank < 2 ? 0 : MPI_UNDEFINED, 0, &pair));
    if (pair != MPI_COMM_NULL) {
        const int counts[] = {513, 1025, 8191, 12289, 32769, 65536, 90001, LONGEST};
        for (int round = 0; round < 8 * KINDS; round++)
            for (int i = 0; i < LENGTH(counts); i++)
                maxima_keep_rank_order(round / (2 * KINDS) >> rank & 1 ? shared : private, counts[i], round, pair);
        odd_elements_stay_whole(pair);
        own_operations_keep_rank_order(pair);
        OK(MPI_Comm_free(&pair));
    }
    OK(MPI_Free_mem(shared));
    OK(MPI_Finalize());
}
