// Operations on groups.
// ranks: 5
// transports: sm ofi
#include "works.h"

static MPI_Group world;

/* Compares the members with these ranks of the world, and frees the group. */
#define HOLDS(group, ...) holds(&group, (int[]){__VA_ARGS__}, LENGTH(((int[]){__VA_ARGS__})))

static void holds(MPI_Group *group, const int *expected, int count) {
    int size, rank, own = MPI_UNDEFINED, members[5];
    OK(MPI_Group_size(*group, &size));
    CHECK_EQ(size, count);
    OK(MPI_Group_translate_ranks(*group, count, (int[]){0, 1, 2, 3, 4}, world, members));
    for (int i = 0; i < count; i++) {
        CHECK_EQ(members[i], expected[i]);
        if (members[i] == rank_in(MPI_COMM_WORLD)) own = i;
    }
    OK(MPI_Group_rank(*group, &rank));
    CHECK_EQ(rank, own);
    OK(MPI_Group_free(group));
    CHECK(*group == MPI_GROUP_NULL);
}

static int compare(MPI_Group first, MPI_Group second) {
    int result;
    OK(MPI_Group_compare(first, second, &result));
    return result;
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    return_errors();
    MPI_Group a, b, made;
    OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
    OK(MPI_Group_incl(world, 3, (int[]){4, 1, 2}, &a));
    OK(MPI_Group_excl(world, 2, (int[]){3, 1}, &b));

    OK(MPI_Group_union(a, b, &made));
    HOLDS(made, 4, 1, 2, 0);
    OK(MPI_Group_intersection(a, b, &made));
    HOLDS(made, 4, 2);
    OK(MPI_Group_difference(a, b, &made));
    HOLDS(made, 1);
    OK(MPI_Group_range_incl(world, 2, (int[][3]){{4, 0, -2}, {1, 2, 2}}, &made));
    HOLDS(made, 4, 2, 0, 1);
    OK(MPI_Group_range_excl(world, 1, (int[][3]){{3, 0, -3}}, &made));
    CHECK_EQ(compare(made, a), MPI_SIMILAR);
    CHECK_EQ(compare(made, made), MPI_IDENT);
    CHECK_EQ(compare(made, b), MPI_UNEQUAL);
    HOLDS(made, 1, 2, 4);

    int ranks[3];
    OK(MPI_Group_translate_ranks(world, 3, (int[]){0, MPI_PROC_NULL, 2}, a, ranks));
    CHECK(ranks[0] == MPI_UNDEFINED && ranks[1] == MPI_PROC_NULL && ranks[2] == 2);

    OK(MPI_Group_difference(a, world, &made));
    CHECK(made == MPI_GROUP_EMPTY);
    OK(MPI_Group_free(&made));
    OK(MPI_Group_incl(world, 0, NULL, &made));
    CHECK(made == MPI_GROUP_EMPTY);

    FAILS(MPI_Group_incl(world, 1, (int[]){5}, &made), MPI_ERR_RANK);
    FAILS(MPI_Group_excl(world, 2, (int[]){1, 1}, &made), MPI_ERR_RANK);
    FAILS(MPI_Group_incl(world, -1, ranks, &made), MPI_ERR_ARG);
    FAILS(MPI_Group_range_incl(world, 1, (int[][3]){{0, 4, 0}}, &made), MPI_ERR_ARG);
    FAILS(MPI_Group_translate_ranks(a, 1, (int[]){3}, world, ranks), MPI_ERR_RANK);
    FAILS(MPI_Group_size(MPI_GROUP_NULL, ranks), MPI_ERR_GROUP);

    HOLDS(a, 4, 1, 2);
    HOLDS(b, 0, 2, 4);
    OK(MPI_Group_free(&world));
    OK(MPI_Finalize());
}
