// mpi-ext.h says that buffers cannot be in a GPU's memory, and so do its procedures.
// ranks: 1
// abis: standard
#include <mpi-ext.h>

#include "check.h"

int main(void) {
    CHECK(!MPIX_CUDA_AWARE_SUPPORT && !MPIX_Query_cuda_support());
    CHECK(!MPIX_ROCM_AWARE_SUPPORT && !MPIX_Query_rocm_support());
    CHECK(!MPIX_Query_hip_support() && !MPIX_Query_ze_support());
}
