// Children that start with a session meet their parent, whether they talk to it, ignore it or go on to MPI_Init.
// ranks: 1 2
#include "check.h"

enum { CHILDREN = 2 };

static void count_other_side(MPI_Comm other) {
    int one = 1, count, expected;
    OK(MPI_Comm_remote_size(other, &expected));
    OK(MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, other));
    CHECK_EQ(count, expected);
}

static void greet_parent(void) {
    MPI_Comm parent;
    OK(MPI_Comm_get_parent(&parent));
    count_other_side(parent);
}

static void be_child(const char *role) {
    MPI_Session session;
    OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session));
    if (strcmp(role, "talks") == 0) greet_parent();
    OK(MPI_Session_finalize(&session));
    if (strcmp(role, "initializes") != 0) return;
    OK(MPI_Init(NULL, NULL));
    greet_parent();
    OK(MPI_Finalize());
}

static void be_parent(const char *program) {
    char *roles[] = {"ignores", "talks", "initializes"};
    OK(MPI_Init(NULL, NULL));
    for (int i = 0; i < LENGTH(roles); i++) {
        MPI_Comm children;
        OK(MPI_Comm_spawn(program, (char *[]){roles[i], NULL}, CHILDREN, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children,
                          MPI_ERRCODES_IGNORE));
        if (strcmp(roles[i], "ignores") != 0) count_other_side(children);
    }
    OK(MPI_Finalize());
}

int main(int argc, char **argv) {
    if (argc > 1) be_child(argv[1]);
    else be_parent(argv[0]);
}
