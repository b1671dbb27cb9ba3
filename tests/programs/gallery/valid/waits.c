// Valid ways to keep ranks waiting. The arguments are one of them, and for how many seconds.
#include "check.h"
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static int seconds, token;

static void compute(void) {
    for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) continue;
}

static void *send_late(void *nothing) {
    sleep(seconds);
    for (int to = 0; to < size_of(MPI_COMM_WORLD); to++) OK(MPI_Send(&seconds, 1, MPI_INT, to, 0, MPI_COMM_WORLD));
    return nothing;
}

/* A child stops this process inside its next call, as a debugger would. */
static void be_stopped(void) {
    pid_t parent = getpid();
    if (fork() != 0) return;
    sleep(1);
    kill(parent, SIGSTOP);
    sleep(seconds);
    kill(parent, SIGCONT);
    _exit(0);
}

/* Asks mpiexec for a report, and stays outside MPI until that is in the file of its standard error. */
static void get_report(void) {
    char path[64];
    sprintf(path, "/proc/%d/fd/2", getppid());
    kill(getppid(), SIGQUIT);
    kill(getppid(), SIGCONT);
    for (struct stat file; stat(path, &file) == 0 && file.st_size == 0;) usleep(10000);
}

int main(int argc, char **argv) {
    CHECK_EQ(argc, 3);
    const char *how = argv[1];
    seconds = atoi(argv[2]);
    /* The last rank to start holds up mpiexec, which then hears of the signal and of the ranks all at once. */
    if (strcmp(how, "signal") == 0 && strcmp(getenv("PMI_RANK"), "2") == 0) kill(getppid(), SIGSTOP);
    int provided, is_threaded = strcmp(how, "thread") == 0;
    OK(MPI_Init_thread(NULL, NULL, is_threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided));
    int rank = rank_in(MPI_COMM_WORLD);
    if (strcmp(how, "compute") == 0) {
        if (rank == 1) compute();
    } else if (strcmp(how, "stopped") == 0) {
        if (rank == 1) be_stopped();
        if (rank == 0) sleep(2);
    } else if (is_threaded) {
        pthread_t thread;
        if (rank == 0) pthread_create(&thread, NULL, send_late, NULL);
        OK(MPI_Recv(&token, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        if (rank == 0) pthread_join(thread, NULL);
    } else if (strcmp(how, "poll") == 0) {
        if (rank == 2) compute();
        for (double end = MPI_Wtime() + seconds; rank == 1 && MPI_Wtime() < end;)
            OK(MPI_Iprobe(0, 4, MPI_COMM_WORLD, &token, MPI_STATUS_IGNORE));
    } else if (strcmp(how, "accept") == 0) {
        char port[MPI_MAX_PORT_NAME];
        MPI_Comm client;
        OK(MPI_Open_port(MPI_INFO_NULL, port));
        OK(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &client));
    } else {
        CHECK_STR(how, "signal");
        OK(MPI_Barrier(MPI_COMM_WORLD));
        if (rank == 0) get_report();
    }
    OK(MPI_Barrier(MPI_COMM_WORLD));
    OK(MPI_Finalize());
}
