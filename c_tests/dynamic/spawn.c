// Spawned copies of this program get their arguments and hints, and every kind of communicator spans the jobs.
// ranks: 1 3
#include "check.h"
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static void check_sum(MPI_Comm comm) {
    int rank = rank_in(comm), size = size_of(comm), sum;
    OK(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm));
    CHECK_EQ(sum, size * (size - 1) / 2);
}

/* Both sides run this. */
static void cooperate(MPI_Comm other_job, int is_child) {
    enum { COUNT = 600000 };
    MPI_Comm all, half, halves;
    int remote_size;
    OK(MPI_Comm_remote_size(other_job, &remote_size));
    OK(MPI_Intercomm_merge(other_job, is_child, &all));
    int rank = rank_in(all), size = size_of(all);
    CHECK_EQ(rank, rank_in(other_job) + (is_child ? remote_size : 0));
    check_sum(all);

    int *numbers = malloc(COUNT * sizeof *numbers), left = (rank + size - 1) % size;
    for (int i = 0; i < COUNT; i++) numbers[i] = i + rank;
    OK(MPI_Sendrecv_replace(numbers, COUNT, MPI_INT, (rank + 1) % size, 0, left, 0, all, MPI_STATUS_IGNORE));
    for (int i = 0; i < COUNT; i++) CHECK_EQ(numbers[i], i + left);
    free(numbers);

    OK(MPI_Comm_split(all, rank % 2, rank, &half));
    check_sum(half);
    OK(MPI_Intercomm_create(half, 0, all, 1 - rank % 2, 7, &halves));
    int one = 1, others;
    OK(MPI_Allreduce(&one, &others, 1, MPI_INT, MPI_SUM, halves));
    CHECK_EQ(others, size - size_of(half));
    OK(MPI_Comm_disconnect(&halves));
    OK(MPI_Comm_free(&half));
    OK(MPI_Comm_disconnect(&all));
    CHECK(all == MPI_COMM_NULL);
}

static int appnum(void) {
    int *value, found;
    OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &value, &found));
    CHECK(found);
    return *value;
}

static void be_child(MPI_Comm parent, int argc, char **argv) {
    char text[PATH_MAX];
    int length;
    MPI_Comm again;
    OK(MPI_Comm_get_parent(&again));
    CHECK(again == parent);
    OK(MPI_Comm_get_name(parent, text, &length));
    CHECK_STR(text, "MPI_COMM_PARENT");
    CHECK_EQ(appnum(), rank_in(MPI_COMM_WORLD) >= 2);
    if (argc > 1) {
        CHECK_EQ(argc, 4);
        CHECK_STR(argv[1], "two words");
        CHECK_STR(argv[2], ":");
        CHECK_STR(argv[3], "");
        CHECK_STR(strrchr(getcwd(text, sizeof text), '/'), "/a folder");
        CHECK_STR(getenv("GIFT"), "a=b");
    }
    OK(MPI_Send(&argc, 1, MPI_INT, 0, 0, parent));
    cooperate(parent, 1);
    OK(MPI_Comm_disconnect(&parent));
    OK(MPI_Comm_get_parent(&parent));
    CHECK(parent == MPI_COMM_NULL);
}

static void meet_children(MPI_Comm children, int count, const int *argcs) {
    int remote_size, argc;
    OK(MPI_Comm_remote_size(children, &remote_size));
    CHECK_EQ(remote_size, count);
    for (int child = 0; child < count && rank_in(children) == 0; child++) {
        OK(MPI_Recv(&argc, 1, MPI_INT, child, 0, children, MPI_STATUS_IGNORE));
        CHECK_EQ(argc, argcs[child]);
    }
    cooperate(children, 0);
    OK(MPI_Comm_disconnect(&children));
}

static void be_parent(char *program) {
    int root = size_of(MPI_COMM_WORLD) - 1, is_root = rank_in(MPI_COMM_WORLD) == root, codes[4] = {-1, -1, -1, -1};
    MPI_Comm children;
    OK(MPI_Comm_spawn(is_root ? program : NULL, MPI_ARGV_NULL, is_root ? 2 : -1, MPI_INFO_NULL, root, MPI_COMM_WORLD,
                      &children, codes));
    CHECK(codes[0] == MPI_SUCCESS && codes[1] == MPI_SUCCESS && codes[2] == -1);
    meet_children(children, 2, (int[]){1, 1});

    char *folder = strdup(program), *name = strrchr(folder, '/');
    *name++ = '\0';
    mkdir("a folder", 0700);
    MPI_Info info;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "wdir", "a folder"));
    OK(MPI_Info_set(info, "path", folder));
    OK(MPI_Info_set(info, "host", "localhost"));
    OK(MPI_Info_set(info, "env", "OTHER=1\r\n\nGIFT=a=b\r\n"));
    char **arguments[] = {(char *[]){NULL}, (char *[]){"two words", ":", "", NULL}};
    OK(MPI_Comm_spawn_multiple(2, (char *[]){program, name}, arguments, (int[]){2, 1}, (MPI_Info[]){MPI_INFO_NULL, info},
                               0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE));
    meet_children(children, 3, (int[]){1, 1, 4});
    OK(MPI_Info_free(&info));
    free(folder);
}

int main(int argc, char **argv) {
    MPI_Comm parent;
    OK(MPI_Init(&argc, &argv));
    OK(MPI_Comm_get_parent(&parent));
    if (parent == MPI_COMM_NULL) be_parent(argv[0]);
    else be_child(parent, argc, argv);
    OK(MPI_Finalize());
}
