// ranks: 5
// only: shm tcp abi
// Revoking ends waiting and later operations on every rank, even one that makes the communicator afterwards, and no others.
#include "faults.h"

static char data[LARGE];

int main(void) {
    MPI_Comm comm, late;
    int flag = 1;
    begin();
    return_errors();
    MPI_Comm_dup(WORLD, &comm);
    for (int i = 0; i < 40; i++) MPI_Barrier(comm);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        usleep(50000);
        MPIX_Comm_revoke(comm);
    }
    if (rank == 1) EXPECT_CLASS(MPI_Recv(data, 4, MPI_CHAR, MPI_ANY_SOURCE, 1, comm, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    if (rank == 2) EXPECT_CLASS(MPI_Send(data, LARGE, MPI_CHAR, 0, 0, comm), MPIX_ERR_REVOKED);
    if (rank == 3) EXPECT_CLASS(MPI_Probe(0, 0, comm, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    EXPECT_CLASS(MPI_Barrier(comm), MPIX_ERR_REVOKED);
    EXPECT_CLASS(MPI_Send(data, 4, MPI_CHAR, 0, 0, comm), MPIX_ERR_REVOKED);
    EXPECT_CLASS(MPI_Recv(data, 4, MPI_CHAR, 0, 0, comm, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    EXPECT_CLASS(MPI_Send(data, 4, MPI_CHAR, MPI_PROC_NULL, 0, comm), MPIX_ERR_REVOKED);
    EXPECT_CLASS(MPI_Recv(data, 4, MPI_CHAR, MPI_PROC_NULL, 0, comm, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    EXPECT_CLASS(MPI_Comm_dup(comm, &late), MPIX_ERR_REVOKED);
    EXPECT(MPIX_Comm_agree(comm, &flag), MPI_SUCCESS);
    EXPECT(flag, 1);
    EXPECT(MPI_Comm_free(&comm), MPI_SUCCESS);

    // Duplication takes no message here, so rank 0 can run ahead.
    if (rank == 0) {
        MPI_Comm_dup(WORLD, &late);
        MPIX_Comm_revoke(late);
    }
    EXPECT(MPI_Barrier(WORLD), MPI_SUCCESS);
    if (rank != 0) MPI_Comm_dup(WORLD, &late);
    EXPECT_CLASS(MPI_Barrier(late), MPIX_ERR_REVOKED);
    MPI_Comm_free(&late);
    return end_among(size);
}
