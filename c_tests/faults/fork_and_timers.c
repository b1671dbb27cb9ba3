// The program takes a timer signal every 200 us from start to end, and forks children that exit, exec or linger.
// ranks: 3
#include "traffic.h"
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t ticks;

static void tick(int signal) { ticks = signal; }

static void reap(pid_t child) {
    int status;
    while (waitpid(child, &status, 0) != child) {}
    CHECK_EQ(status, 0);
}

int main(void) {
    /* Without SA_RESTART, so that every system call that can be interrupted is. */
    CHECK_EQ(sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, NULL), 0);
    CHECK_EQ(setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL), 0);
    OK(MPI_Init(NULL, NULL));
    make_traffic(0);

    int leash[2];
    CHECK_EQ(pipe(leash), 0);
    pid_t lingerer = fork();
    if (lingerer == 0) _exit(close(leash[1]) + read(leash[0], leash, 1));
    for (int round = 1; round < 3; round++) {
        pid_t child = fork();
        if (child == 0 && round == 1) exit(0);
        if (child == 0) _exit(execlp("true", "true", NULL));
        make_traffic(round);
        reap(child);
        if (rank_in(MPI_COMM_WORLD) == round)
            for (double start = MPI_Wtime(); MPI_Wtime() < start + 0.05;) pause();
    }
    OK(MPI_Finalize());
    close(leash[1]);
    reap(lingerer);
    CHECK_EQ(ticks, SIGALRM);
}
