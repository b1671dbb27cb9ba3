// Small windows share mappings, of which a process may have only 65,530, and keep their contents apart.
// ranks: 2 3
// transports: sm ofi
#include "check.h"

enum { WINDOWS = 400 };

static int mappings(void) {
    int lines = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int c; (c = getc(maps)) != EOF;) lines += c == '\n';
    fclose(maps);
    return lines;
}

int main(void) {
    static MPI_Win windows[WINDOWS];
    static int *values[WINDOWS];
    OK(MPI_Init(NULL, NULL));
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD), before = mappings();
    for (int i = 0; i < WINDOWS; i++) {
        OK(MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &values[i], &windows[i]));
        OK(MPI_Win_fence(0, windows[i]));
        OK(MPI_Put(&i, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, windows[i]));
        OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, windows[i]));
    }
    CHECK(mappings() - before < WINDOWS / 4);
    /* Freeing every other one must leave the rest alone. */
    for (int first = 0; first < 2; first++) {
        for (int i = first; i < WINDOWS; i += 2) {
            CHECK_EQ(*values[i], i);
            OK(MPI_Win_free(&windows[i]));
        }
    }
    OK(MPI_Finalize());
}
