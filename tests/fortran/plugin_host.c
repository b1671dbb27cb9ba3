/* Stands for Python: opens an MPI library privately, starts it, and then plays the Fortran libraries that follow it on
 * the command line. It keeps the first open, and closes each of the others, whose place the next may take. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void *require(void *found) {
    if (found) return found;
    fprintf(stderr, "%s\n", dlerror());
    exit(1);
}

static void play(void *library) { ((void (*)(void))require(dlsym(library, "play")))(); }

int main(int argc, char **argv) {
    void *mpi = require(dlopen(argv[1], RTLD_NOW | RTLD_LOCAL));
    ((int (*)(void *, void *))require(dlsym(mpi, "MPI_Init")))(NULL, NULL);
    void *kept = require(dlopen(argv[2], RTLD_NOW | RTLD_LOCAL));
    for (int round = 0; round < 2; round++) {
        for (int i = 3; i < argc; i++) {
            void *passing = require(dlopen(argv[i], RTLD_NOW | RTLD_LOCAL | (round ? RTLD_DEEPBIND : 0)));
            play(passing);
            play(kept);
            dlclose(passing);
            play(kept);
        }
    }
    ((int (*)(void))require(dlsym(mpi, "MPI_Finalize")))();
    if (atoi(getenv("PMI_RANK")) == 0) puts("all is well");
}
