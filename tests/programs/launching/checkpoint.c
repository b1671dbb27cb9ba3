// Counts the signals that ask for a checkpoint. Usage: checkpoint FOLDER
// Each rank writes FOLDER/ready.RANK, and adds a line to FOLDER/saved.RANK for each USR1. After a TERM it takes as many
// milliseconds as SAVING says to save its work, notes how many TERMs it has had, and exits.
#include "check.h"
#include <signal.h>
#include <unistd.h>

static volatile sig_atomic_t notices, terminations;

static void count(int signal) { ++*(signal == SIGTERM ? &terminations : &notices); }

static void note(const char *folder, const char *name, const char *text) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s.%d", folder, name, rank_in(MPI_COMM_WORLD));
    FILE *file = fopen(path, "a");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

int main(int argc, char **argv) {
    CHECK_EQ(argc, 2);
    signal(SIGUSR1, count);
    signal(SIGTERM, count);
    OK(MPI_Init(NULL, NULL));
    OK(MPI_Barrier(MPI_COMM_WORLD));
    note(argv[1], "ready", "");
    for (int noted = 0; !terminations; usleep(2000))
        for (; noted < notices; noted++) note(argv[1], "saved", "USR1\n");
    for (double end = MPI_Wtime() + atoi(getenv("SAVING")) / 1e3; MPI_Wtime() < end;) usleep(2000);
    note(argv[1], "saved", terminations == 1 ? "TERM\n" : "TERM, several times\n");
    OK(MPI_Finalize());
}
