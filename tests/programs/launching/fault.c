// The last rank prints a line, without flushing it, and meets the fate that the argument names. The others wait for it.
#include "check.h"
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

int main(int argc, char **argv) {
    CHECK_EQ(argc, 2);
    OK(MPI_Init(NULL, NULL));
    OK(MPI_Barrier(MPI_COMM_WORLD));
    if (rank_in(MPI_COMM_WORLD) == size_of(MPI_COMM_WORLD) - 1) {
        // An abort flushes the program's own streams too.
        fputs("last words\n", strcmp(argv[1], "abort") ? stdout : fdopen(STDOUT_FILENO, "w"));
        CHECK_EQ(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}), 0);
        if (!strcmp(argv[1], "kill")) raise(SIGKILL);
        if (!strcmp(argv[1], "crash")) raise(SIGSEGV);
        if (!strcmp(argv[1], "leave")) _exit(0);
        if (!strcmp(argv[1], "fail")) exit(3);
        if (!strcmp(argv[1], "abort")) MPI_Abort(MPI_COMM_WORLD, 7);
        CHECK_STR(argv[1], "hang");
        for (;;) pause();
    }
    OK(MPI_Barrier(MPI_COMM_WORLD));
    FAIL("the barrier cannot complete");
}
