// The constructors and markers that MPI 3.0 removed.
// ranks: 1
// transports: sm
// abis: mpich
#include "types.h"

int main(void) {
    OK(MPI_Init(NULL, NULL));
    MPI_Datatype marked, type, types[] = {MPI_LB, MPI_INT, MPI_UB};
    MPI_Aint lb, ub, extent, address;
    OK(MPI_Type_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){-4, 0, 8}, types, &marked));
    OK(MPI_Type_contiguous(2, marked, &type));
    OK(MPI_Type_lb(type, &lb));
    OK(MPI_Type_ub(type, &ub));
    OK(MPI_Type_extent(type, &extent));
    CHECK(lb == -4 && ub == 20 && extent == 24);
    CHECK_PICKS(type, 2, 1, 1, 4, 7, 10);
    OK(MPI_Type_hvector(2, 1, 20, marked, &type));
    CHECK_PICKS(type, 2, 0, 0, 5, 8, 13);
    OK(MPI_Type_free(&marked));
    OK(MPI_Type_hindexed(2, (int[]){1, 2}, (MPI_Aint[]){12, 0}, MPI_INT, &type));
    CHECK_PICKS(type, 1, 0, 3, 0, 1);
    OK(MPI_Address(&lb, &address));
    CHECK_EQ(address, (MPI_Aint)&lb);
    OK(MPI_Finalize());
}
