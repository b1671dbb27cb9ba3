// Constructors and windows work on communicators whose members belong to three jobs, two of which have never met.
// ranks: 2
#include "works.h"

static void use_a_window(MPI_Comm all) {
    int one = 1, *count;
    MPI_Win win;
    OK(MPI_Win_allocate(sizeof *count, 1, MPI_INFO_NULL, all, &count, &win));
    *count = 0;
    OK(MPI_Barrier(all));
    OK(MPI_Win_lock_all(0, win));
    for (int target = 0; target < size_of(all); target++)
        OK(MPI_Accumulate(&one, 1, MPI_INT, target, 0, 1, MPI_INT, MPI_SUM, win));
    OK(MPI_Win_unlock_all(win));
    OK(MPI_Barrier(all));
    CHECK_EQ(*count, size_of(all));
    OK(MPI_Win_free(&win));
}

int main(int argc, char **argv) {
    OK(MPI_Init(&argc, &argv));
    MPI_Comm family, side, inter, all, part;
    OK(MPI_Comm_get_parent(&family));
    int is_child = family != MPI_COMM_NULL, branch = is_child ? atoi(argv[1]) : rank_in(MPI_COMM_WORLD);
    char *arguments[] = {branch ? "1" : "0", NULL};
    if (!is_child) OK(MPI_Comm_spawn(argv[0], arguments, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &family, MPI_ERRCODES_IGNORE));
    OK(MPI_Intercomm_merge(family, is_child, &side));
    OK(MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, !branch, 0, &inter));
    OK(MPI_Intercomm_merge(inter, branch, &all));
    check_and_free(&inter, is_child, 2);
    use_a_window(all);

    MPI_Group alike = every(all, is_child, 3, 2);
    OK(MPI_Comm_create_group(all, alike, 0, &part));
    check_and_free(&part, branch, 2);
    OK(MPI_Group_free(&alike));
    OK(MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &part));
    if (is_child) CHECK_EQ(size_of(part), 1);
    OK(MPI_Comm_free(&part));

    CHECK_EQ(rank_in(all), 2 * branch + is_child);
    OK(MPI_Comm_disconnect(&all));
    OK(MPI_Comm_disconnect(&side));
    OK(MPI_Comm_disconnect(&family));
    OK(MPI_Finalize());
}
