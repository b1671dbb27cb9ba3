// Crashes in the way that its argument names.
#include "check.h"
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static int *volatile nowhere;
static volatile int is_endless = 1;

static void stumble(void) {
    *nowhere = 1;
}

static void descend(void) {
    if (is_endless) descend();
}

static void free_twice(void) {
    void *volatile block = malloc(5000);
    free(block);
    free(block);
}

// The unwinder crashes on such a return address.
static void smash(void) {
    ((void *volatile *)__builtin_frame_address(0))[1] = (void *)0x4141414141;
    abort();
}

static void leave(int signal) {
    _exit(signal);
}

int main(int argc, char **argv) {
    CHECK_EQ(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}), 0);
    if (!strcmp(argv[1], "claimed")) signal(SIGSEGV, leave);
    OK(MPI_Init(&argc, &argv));
    int rank = rank_in(MPI_COMM_WORLD), status;
    if (!strcmp(argv[1], "all")) {
        // From here on, the first rank to die does not end the others.
        OK(MPI_Finalize());
        rank == 2 ? abort() : stumble();
    } else if (!strcmp(argv[1], "child")) {
        if (fork() == 0) stumble();
        CHECK(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
    } else if (rank == 0) {
        if (!strcmp(argv[1], "overflow") && !setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20})) descend();
        if (!strcmp(argv[1], "heap")) free_twice();
        if (!strcmp(argv[1], "smash")) smash();
        stumble();
    }
    OK(MPI_Finalize());
}
