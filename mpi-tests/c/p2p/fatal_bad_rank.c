// ranks: 2
// only: shm
// fails: rank 1: MPI_Send
// fails: 8512
// By default a bad argument ends the whole job with a message that names the rank, the call and the value.
#include "p2p.h"

int main(void) {
    begin();
    if (rank == 1) MPI_Send(&rank, 1, MPI_INT, 8512, 0, WORLD);
    return end();
}
