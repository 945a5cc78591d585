// ranks: 3
// mpiexec: --keep-going
// only: shm tcp openmpi
// The death of a rank that was never heard from interrupts wildcard receives until it is acknowledged.
#include "faults.h"

int main(void) {
    MPI_Request request;
    MPI_Status status;
    MPI_Group acknowledged;
    int value = 0, count = -1;
    begin();
    return_errors();
    if (rank == 2) raise(SIGKILL);
    if (rank == 0) {
        MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
        EXPECT_CLASS(MPI_Wait(&request, &status), MPIX_ERR_PROC_FAILED_PENDING);
        EXPECT_TRUE(request != MPI_REQUEST_NULL);
        EXPECT_CLASS(MPI_Recv(&count, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &status), MPIX_ERR_PROC_FAILED);
        EXPECT_CLASS(MPI_Probe(MPI_ANY_SOURCE, 1, WORLD, &status), MPIX_ERR_PROC_FAILED);
        MPIX_Comm_failure_get_acked(WORLD, &acknowledged);
        MPI_Group_size(acknowledged, &count);
        EXPECT(count, 0);
        MPI_Group_free(&acknowledged);

        MPIX_Comm_failure_ack(WORLD);
        MPIX_Comm_failure_get_acked(WORLD, &acknowledged);
        expect_only(acknowledged, 2);
        MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
        EXPECT(MPI_Wait(&request, &status), MPI_SUCCESS);
        EXPECT_STATUS(status, 1, 0, 1, MPI_INT);
        EXPECT(value, 41);
    } else {
        value = 41;
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, &status);
        MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
    }
    return end_among(2);
}
