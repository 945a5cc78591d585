// ranks: 3
// mpiexec: --keep-going
// only: shm tcp
// Every transfer that needs a dead rank ends with MPIX_ERR_PROC_FAILED, whether it began before or after the death.
#include "faults.h"

static char data[LARGE], other[LARGE];

int main(void) {
    MPI_Request early[2], request;
    MPI_Status statuses[2];
    MPI_Message message;
    MPI_Group failed;
    int flag = 0, code = MPI_SUCCESS;
    begin();
    return_errors();
    if (rank != 1) {
        MPI_Irecv(other, 4, MPI_CHAR, 1, 0, WORLD, &early[0]);
        MPI_Isend(data, LARGE, MPI_CHAR, 1, 0, WORLD, &early[1]);
    }
    lose(1);
    while (!flag && code == MPI_SUCCESS) code = MPI_Testall(2, early, &flag, statuses);
    EXPECT_CLASS(code, MPI_ERR_IN_STATUS);
    for (int i = 0; i < 2; i++) EXPECT_CLASS(statuses[i].MPI_ERROR, MPIX_ERR_PROC_FAILED);

    EXPECT_CLASS(MPI_Send(data, 4, MPI_CHAR, 1, 0, WORLD), MPIX_ERR_PROC_FAILED);
    EXPECT_CLASS(MPI_Ssend(data, LARGE, MPI_CHAR, 1, 0, WORLD), MPIX_ERR_PROC_FAILED);
    EXPECT_CLASS(MPI_Recv(data, 4, MPI_CHAR, 1, 0, WORLD, statuses), MPIX_ERR_PROC_FAILED);
    EXPECT_CLASS(MPI_Probe(1, 0, WORLD, statuses), MPIX_ERR_PROC_FAILED);
    EXPECT_CLASS(MPI_Improbe(1, 0, WORLD, &flag, &message, statuses), MPIX_ERR_PROC_FAILED);
    EXPECT_CLASS(MPI_Sendrecv_replace(data, 4, MPI_CHAR, 1, 0, 1, 0, WORLD, statuses), MPIX_ERR_PROC_FAILED);
    MPI_Recv_init(data, 4, MPI_CHAR, 1, 0, WORLD, &request);
    MPI_Start(&request);
    EXPECT_CLASS(MPI_Wait(&request, statuses), MPIX_ERR_PROC_FAILED);
    MPI_Request_free(&request);
    MPIX_Comm_get_failed(WORLD, &failed);
    expect_only(failed, 1);

    fill(data, LARGE, rank);
    EXPECT(MPI_Sendrecv_replace(data, LARGE, MPI_CHAR, 2 - rank, 0, 2 - rank, 0, WORLD, statuses), MPI_SUCCESS);
    EXPECT_FILLED(data, LARGE, 2 - rank);
    return end_among(2);
}
