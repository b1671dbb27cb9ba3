// Intercommunicators between the even and the odd ranks.
// ranks: 2 5
#include "works.h"

static int rank, size, is_odd, local_size, remote_size;

static void duplicates(MPI_Comm inter) {
    MPI_Comm copies[40];
    MPI_Request request;
    for (int i = 0; i < LENGTH(copies); i++) {
        OK(MPI_Comm_idup(i % 4 == 3 ? copies[i - 1] : inter, &copies[i], &request));
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
    CHECK_EQ(likeness(inter, copies[3]), MPI_CONGRUENT);
    for (int i = 0; i < LENGTH(copies); i++) check_and_free(&copies[i], rank / 2, local_size);
}

static void parts(MPI_Comm inter) {
    MPI_Comm part;
    OK(MPI_Comm_split(inter, 0, -rank, &part));
    CHECK_EQ(likeness(inter, part), size > 2 ? MPI_SIMILAR : MPI_CONGRUENT);
    check_and_free(&part, local_size - 1 - rank / 2, local_size);

    OK(MPI_Comm_split(inter, rank / 2, 0, &part));
    if (rank / 2 >= remote_size) CHECK(part == MPI_COMM_NULL);
    else check_and_free(&part, 0, 1);

    MPI_Group chosen = every(inter, local_size - 1, is_odd ? 0 : local_size - 1, -1);
    OK(MPI_Comm_create(inter, chosen, &part));
    if (!is_odd && rank / 2 != local_size - 1) CHECK(part == MPI_COMM_NULL);
    else check_and_free(&part, local_size - 1 - rank / 2, is_odd ? local_size : 1);
    OK(MPI_Comm_create(inter, is_odd ? chosen : MPI_GROUP_EMPTY, &part));
    CHECK(part == MPI_COMM_NULL);
    FAILS(MPI_Comm_create_group(inter, chosen, 0, &part), MPI_ERR_COMM);
    OK(MPI_Group_free(&chosen));
}

static void merges(MPI_Comm inter) {
    MPI_Comm merged;
    OK(MPI_Intercomm_merge(inter, !is_odd, &merged));
    CHECK(!is_inter(merged));
    check_and_free(&merged, rank / 2 + (is_odd ? 0 : remote_size), size);
    OK(MPI_Intercomm_merge(inter, 1, &merged));
    CHECK(rank_in(merged) == rank / 2 || rank_in(merged) == rank / 2 + remote_size);
    check_and_free(&merged, rank_in(merged), size);
    FAILS(MPI_Intercomm_merge(MPI_COMM_WORLD, 0, &merged), MPI_ERR_COMM);
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    return_errors();
    rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD), is_odd = rank % 2;
    MPI_Comm side, inter;
    OK(MPI_Comm_split(MPI_COMM_WORLD, is_odd, 0, &side));
    local_size = size_of(side), remote_size = size - local_size;

    /* The last of each side leads. A wildcard receive on the peer communicator must not see the leaders' messages. */
    int leader = local_size - 1, other_leader = 2 * (remote_size - 1) + !is_odd, leads = rank / 2 == leader, result;
    MPI_Request bystander;
    OK(MPI_Irecv(&result, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &bystander));
    OK(MPI_Intercomm_create(side, leader, leads ? MPI_COMM_WORLD : MPI_COMM_NULL, leads ? other_leader : -99, 5, &inter));
    OK(MPI_Cancel(&bystander));
    OK(MPI_Wait(&bystander, MPI_STATUS_IGNORE));
    CHECK(is_inter(inter));
    CHECK_EQ(peer_count(inter), remote_size);
    CHECK_EQ(likeness(inter, side), MPI_UNEQUAL);

    MPI_Group remote, expected = every(MPI_COMM_WORLD, !is_odd, size - 1, 2);
    OK(MPI_Comm_remote_group(inter, &remote));
    OK(MPI_Group_compare(remote, expected, &result));
    CHECK_EQ(result, MPI_IDENT);
    OK(MPI_Group_free(&remote));
    OK(MPI_Group_free(&expected));

    duplicates(inter);
    parts(inter);
    merges(inter);
    check_and_free(&inter, rank / 2, local_size);

    FAILS(MPI_Comm_remote_size(side, &result), MPI_ERR_COMM);
    FAILS(MPI_Intercomm_create(side, local_size, MPI_COMM_WORLD, 0, 5, &inter), MPI_ERR_RANK);
    FAILS(MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, size, 5, &inter), MPI_ERR_RANK);
    FAILS(MPI_Intercomm_create(MPI_COMM_WORLD, 0, MPI_COMM_WORLD, 1, 5, &inter), MPI_ERR_RANK);
    OK(MPI_Comm_free(&side));
    OK(MPI_Finalize());
}
