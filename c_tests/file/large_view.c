// A collective access to a small part of a large, irregular view is right, and costs what it does in a small one.
// ranks: 3
#include "files.h"
#include <time.h>

enum { SLOT = 8, BYTES = 1000, WRITES = 10, FEW = 5000, MANY = 40 * FEW };
static int rank, size, lengths[MANY];
static MPI_Aint places[MANY];

/* In CPU time. The accesses cross from one tile into the next. */
static double cost_with(int blocks) {
    static unsigned char data[WRITES + 1][BYTES], back[WRITES + 1][BYTES];
    MPI_Datatype runs, filetype;
    MPI_Aint extent = (MPI_Aint)blocks * size * SLOT;
    int tile_bytes;
    for (long i = 0; i < blocks; i++) lengths[i] = 1 + i * i % (SLOT - 1), places[i] = (i * size + rank) * SLOT;
    OK(MPI_Type_create_hindexed(blocks, lengths, places, MPI_BYTE, &runs));
    OK(MPI_Type_create_resized(runs, 0, extent, &filetype));
    OK(MPI_Type_commit(&filetype));
    OK(MPI_Type_size(filetype, &tile_bytes));
    MPI_File file = temporary(MPI_COMM_WORLD, "irregular", MPI_INFO_NULL);
    OK(MPI_File_set_view(file, 3, MPI_BYTE, filetype, "native", MPI_INFO_NULL));

    MPI_Offset first = tile_bytes - 5 * BYTES / 2;
    OK(MPI_File_seek(file, first, MPI_SEEK_SET));
    clock_t start = 0;
    for (int i = 0; i <= WRITES; i++) {
        if (i == 1) start = clock();
        for (int j = 0; j < BYTES; j++) data[i][j] = 1 + i + 7 * j + rank;
        OK(MPI_File_write_all(file, data[i], BYTES, MPI_BYTE, MPI_STATUS_IGNORE));
    }
    double cost = clock() - start;
    for (int is_collective = 0; is_collective < 2; is_collective++) {
        memset(back, 0, sizeof back);
        OK((is_collective ? MPI_File_read_at_all : MPI_File_read_at)(file, first, back, sizeof back, MPI_BYTE, MPI_STATUS_IGNORE));
        CHECK(memcmp(data, back, sizeof data) == 0);
    }
    OK(MPI_File_close(&file));
    OK(MPI_Type_free(&runs));
    OK(MPI_Type_free(&filetype));
    OK(MPI_Allreduce(MPI_IN_PLACE, &cost, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD));
    return cost;
}

int main(void) {
    OK(MPI_Init(NULL, NULL));
    rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    for (int attempt = 1; cost_with(MANY) > 5 * cost_with(FEW); attempt++) CHECK(attempt < 3);
    OK(MPI_Finalize());
}
