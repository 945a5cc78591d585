// ranks: 4
// mpiexec: --keep-going
// only: shm tcp
// A collective that needs a dead rank ends with MPIX_ERR_PROC_FAILED on every survivor, on a fresh communicator and a busy one.
#include "faults.h"

static int data[LARGE / sizeof(int)], other[LARGE / sizeof(int)];

int main(void) {
    MPI_Comm comms[2], split;
    MPI_Request request;
    begin();
    return_errors();
    for (int i = 0; i < 2; i++) MPI_Comm_dup(WORLD, &comms[i]);
    for (int i = 0; i < 40; i++) MPI_Barrier(comms[1]);
    lose(2);
    for (int i = 0; i < 2; i++) {
        EXPECT_CLASS(MPI_Barrier(comms[i]), MPIX_ERR_PROC_FAILED);
        EXPECT_CLASS(MPI_Bcast(data, 1, MPI_INT, 2, comms[i]), MPIX_ERR_PROC_FAILED);
        EXPECT_CLASS(MPI_Allreduce(data, other, LENGTH(data), MPI_INT, MPI_SUM, comms[i]), MPIX_ERR_PROC_FAILED);
        EXPECT_CLASS(MPI_Alltoall(data, 2, MPI_INT, other, 2, MPI_INT, comms[i]), MPIX_ERR_PROC_FAILED);
        MPI_Iallgather(data, 1, MPI_INT, other, 1, MPI_INT, comms[i], &request);
        EXPECT_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
        EXPECT_CLASS(MPI_Comm_split(comms[i], 0, 0, &split), MPIX_ERR_PROC_FAILED);
        EXPECT(MPI_Comm_free(&comms[i]), MPI_SUCCESS);
    }
    return end_among(3);
}
