// ranks: 2
// halyard: MPICH allows it, and the standard does not
// A count of 0 needs no datatype, and its message matches like any other.
#include "p2p.h"

int main(void) {
    MPI_Request requests[2];
    MPI_Status status;
    begin();
    MPI_Sendrecv(NULL, 0, MPI_DATATYPE_NULL, !rank, 1, NULL, 0, MPI_DATATYPE_NULL, !rank, 1, WORLD, &status);
    EXPECT_STATUS(status, !rank, 1, 0, MPI_INT);
    MPI_Irecv(NULL, 0, MPI_DATATYPE_NULL, !rank, 2, WORLD, &requests[0]);
    MPI_Ssend_init(NULL, 0, MPI_DATATYPE_NULL, !rank, 2, WORLD, &requests[1]);
    MPI_Start(&requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[1]);
    if (rank == 0) MPI_Send(NULL, 0, MPI_DATATYPE_NULL, 1, 3, WORLD);
    if (rank == 1) MPI_Recv(NULL, 0, MPI_DATATYPE_NULL, 0, 3, WORLD, &status);
    return end();
}
