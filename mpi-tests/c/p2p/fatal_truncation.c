// ranks: 2
// only: shm openmpi
// fails: rank 1: MPI_Recv
// fails: 4321
// fails: 1234
// By default truncation ends the job with a message that gives both sizes.
#include "p2p.h"

int main(void) {
    static unsigned char data[4321];
    begin();
    if (rank == 0) MPI_Send(data, 4321, MPI_BYTE, 1, 0, WORLD);
    else MPI_Recv(data, 1234, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    return end();
}
