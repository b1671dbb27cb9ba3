/* The frame of a gallery program, which defines only `play`. Comments that start with "says:" give the diagnosis. */
#include "check.h"
#include <unistd.h>

#ifndef THREAD_LEVEL
#define THREAD_LEVEL MPI_THREAD_SINGLE
#endif

static void play(int rank, int size);

int main(void) {
    int provided;
    OK(MPI_Init_thread(NULL, NULL, THREAD_LEVEL, &provided));
    play(rank_in(MPI_COMM_WORLD), size_of(MPI_COMM_WORLD));
    OK(MPI_Finalize());
}
