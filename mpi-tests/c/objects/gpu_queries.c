// MPICH's questions about GPUs answer no, and its calls on streams refuse by name.
// ranks: 1
// only: shm abi
// not: openmpi, which lacks MPICH's extensions
#include "check.h"

int main(void) {
    begin();
    return_errors();
    EXPECT(MPIX_Query_cuda_support() + MPIX_Query_hip_support() + MPIX_Query_ze_support(), 0);
    for (int kind = 0; kind < 3; kind++) {
        int is_supported = 1;
        MPIX_GPU_query_support(kind, &is_supported);
        EXPECT(is_supported, 0);
    }
    MPI_Request request;
    EXPECT_REFUSED(MPIX_Isend_enqueue(&rank, 1, MPI_INT, 0, 0, WORLD, &request), MPI_ERR_UNSUPPORTED_OPERATION,
                   "MPIX_Isend_enqueue");
    EXPECT_REFUSED(MPIX_Waitall_enqueue(0, &request, MPI_STATUSES_IGNORE), MPI_ERR_UNSUPPORTED_OPERATION,
                   "MPIX_Waitall_enqueue");
    return end();
}
