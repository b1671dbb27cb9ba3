// The norm of a vector that is spread over a communicator of the program's.
#include <petscvec.h>

int main(int argc, char **argv) {
    MPI_Comm comm;
    Vec vector;
    PetscReal norm;
    PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
    PetscCallMPI(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    PetscCall(VecCreateMPI(comm, 3, PETSC_DETERMINE, &vector));
    PetscCall(VecSet(vector, 2));
    PetscCall(VecNorm(vector, NORM_2, &norm));
    PetscCall(PetscPrintf(comm, norm == 6 ? "all is well\n" : "the norm is wrong\n"));
    PetscCall(VecDestroy(&vector));
    return PetscFinalize();
}
