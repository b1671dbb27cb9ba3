// A strided type whose packed size and displacements pass 4 GiB is sent, received and unpacked.
// ranks: 2
// transports: sm tcp
// abis: standard
// long: touches 4 GiB of memory
#include "check.h"

enum { BLOCK = 1 << 20, BLOCKS = 4100 };

int main(void) {
    OK(MPI_Init(NULL, NULL));
    const MPI_Count size = (MPI_Count)BLOCK * BLOCKS;
    MPI_Datatype type;
    if (rank_in(MPI_COMM_WORLD) == 0) {
        /* Block i starts at byte i of one small array, so that only the receiver needs the memory. */
        unsigned char *source = malloc(BLOCK + BLOCKS);
        for (int i = 0; i < BLOCK + BLOCKS; i++) source[i] = i % 251;
        OK(MPI_Type_vector(BLOCKS, BLOCK, 1, MPI_BYTE, &type));
        OK(MPI_Type_commit(&type));
        OK(MPI_Send(source, 1, type, 1, 0, MPI_COMM_WORLD));
        free(source);
    } else {
        unsigned char *target = malloc(size + BLOCKS), tail[BLOCKS];
        MPI_Count elements, position = size - BLOCKS;
        MPI_Status status;
        OK(MPI_Type_vector(BLOCKS, BLOCK, BLOCK + 1, MPI_BYTE, &type));
        OK(MPI_Type_commit(&type));
        OK(MPI_Recv(target, 1, type, 0, 0, MPI_COMM_WORLD, &status));
        OK(MPI_Get_elements_c(&status, type, &elements));
        CHECK_EQ(elements, size);
        for (long block = 0; block < BLOCKS; block++) {
            for (long i = 0; i < BLOCK; i += BLOCK / 3) CHECK_EQ(target[block * (BLOCK + 1) + i], (block + i) % 251);
        }
        OK(MPI_Unpack_c(target, size, &position, tail, BLOCKS, MPI_BYTE, MPI_COMM_SELF));
        CHECK(position == size && memcmp(tail, target + size - BLOCKS, BLOCKS) == 0);
        free(target);
    }
    OK(MPI_Type_free(&type));
    OK(MPI_Finalize());
}
