// ranks: 4
// mpiexec: --keep-going
// only: shm tcp abi
// Agreements behind requests block nobody, end in order, and outlive their leader. Failures are acknowledged one by one.
#include "faults.h"

static void several_at_once(void) {
    int flags[3] = {~(1 << rank), rank != 2, 7}, last = ~(16 << rank);
    MPI_Request requests[3];
    // The leader joins only once another rank has returned from starting them.
    if (rank == 0) MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 3; i++) MPIX_Comm_iagree(WORLD, &flags[i], &requests[i]);
    if (rank == 1) MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
    EXPECT(MPIX_Comm_agree(WORLD, &last), MPI_SUCCESS);
    EXPECT(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
    EXPECT_TRUE(flags[0] == ~0xf && flags[1] == 0 && flags[2] == 7 && last == ~0xf0);
}

static void expect_acknowledged(int wanted, int want) {
    int count = -1;
    MPIX_Comm_ack_failed(WORLD, wanted, &count);
    EXPECT(count, want);
}

static void expect_agreement(int class) {
    int flag = ~(1 << rank);
    MPI_Request request;
    MPIX_Comm_iagree(WORLD, &flag, &request);
    EXPECT_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), class);
    EXPECT(~flag, 0xc);
}

int main(void) {
    int flag = 1, is_revoked;
    MPI_Request request;
    MPI_Comm comm;
    begin();
    return_errors();
    MPI_Comm_dup(WORLD, &comm);
    several_at_once();

    if (rank > 1) MPIX_Comm_iagree(WORLD, &flag, &request);
    if (rank < 2) {
        for (int other = 2; other < size; other++) MPI_Recv(NULL, 0, MPI_INT, other, 1, WORLD, MPI_STATUS_IGNORE);
        // Neither may die before the other is past what came before.
        MPI_Sendrecv(NULL, 0, MPI_INT, 1 - rank, 1, NULL, 0, MPI_INT, 1 - rank, 1, WORLD, MPI_STATUS_IGNORE);
        raise(SIGKILL);
    }
    for (int victim = 0; victim < 2; victim++) MPI_Send(NULL, 0, MPI_INT, victim, 1, WORLD);
    EXPECT_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    EXPECT(flag, 1);

    expect_acknowledged(0, 0);
    expect_acknowledged(1, 1);
    expect_acknowledged(0, 1);
    expect_agreement(MPIX_ERR_PROC_FAILED);
    expect_acknowledged(size, 2);
    expect_agreement(MPI_SUCCESS);

    MPIX_Comm_is_revoked(WORLD, &is_revoked);
    EXPECT(is_revoked, 0);
    if (rank == 2) MPIX_Comm_revoke(comm);
    while (!is_revoked) MPIX_Comm_is_revoked(comm, &is_revoked);
    MPI_Comm_free(&comm);
    return end_among(2);
}
