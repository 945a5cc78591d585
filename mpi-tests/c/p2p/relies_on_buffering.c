// ranks: 3
// only: shm tcp
// Sends past the budget for unexpected messages go on when the receiver waits for a third rank, which waits for the
// sender. That is no deadlock.
#include "check.h"

enum { MESSAGES = 1200, BYTES = 64 << 10 };

int main(void) {
    static char data[BYTES];
    begin();
    for (int i = 0; rank == 0 && i < MESSAGES; i++) MPI_Send(data, BYTES, MPI_BYTE, 2, 0, WORLD);
    if (rank > 0) MPI_Recv(NULL, 0, MPI_BYTE, rank - 1, 1, WORLD, MPI_STATUS_IGNORE);
    if (rank < 2) MPI_Send(NULL, 0, MPI_BYTE, rank + 1, 1, WORLD);
    for (int i = 0; rank == 2 && i < MESSAGES; i++) MPI_Recv(data, BYTES, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    return end();
}
