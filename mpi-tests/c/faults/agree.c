// ranks: 5
// mpiexec: --keep-going
// only: shm tcp openmpi
// Survivors agree on the AND of their flags and on whether a failure is acknowledged, in one group or across two.
#include "faults.h"

static void expect_agreement(MPI_Comm comm, int class, int absent_bits) {
    int flag = ~(1 << rank);
    EXPECT_CLASS(MPIX_Comm_agree(comm, &flag), class);
    EXPECT(~flag, absent_bits);
}

int main(void) {
    MPI_Comm half, inter, smaller;
    MPI_Group failed;
    int remote_size;
    begin();
    return_errors();
    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &inter);
    expect_agreement(WORLD, MPI_SUCCESS, 0x1f);
    lose(0);

    expect_agreement(WORLD, MPIX_ERR_PROC_FAILED, 0x1e);
    MPIX_Comm_get_failed(WORLD, &failed);
    expect_only(failed, 0);
    if (rank != 3) MPIX_Comm_failure_ack(WORLD);
    expect_agreement(WORLD, MPIX_ERR_PROC_FAILED, 0x1e);
    MPIX_Comm_failure_ack(WORLD);
    expect_agreement(WORLD, MPI_SUCCESS, 0x1e);

    expect_agreement(inter, MPIX_ERR_PROC_FAILED, rank % 2 ? 0x14 : 0x0a);
    EXPECT(MPIX_Comm_shrink(inter, &smaller), MPI_SUCCESS);
    MPI_Comm_remote_size(smaller, &remote_size);
    EXPECT(remote_size, 2);
    EXPECT(MPI_Barrier(smaller), MPI_SUCCESS);
    MPI_Comm_free(&smaller);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
    return end_among(4);
}
