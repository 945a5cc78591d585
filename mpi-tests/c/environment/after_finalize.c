// ranks: 2
// only: shm abi
// fails: rank 1: MPI_Barrier: called after MPI_Finalize
// A call after MPI has ended ends the job, and says so.
#include "check.h"

int main(void) {
    begin();
    return_errors();
    EXPECT_REFUSED(MPI_Init(NULL, NULL), MPI_ERR_OTHER, "MPI_Init was called before");
    MPI_Finalize();
    if (rank == 1) MPI_Barrier(WORLD);
    return 0;
}
