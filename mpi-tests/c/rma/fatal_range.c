// A window's errors are fatal whatever its communicator's handler is, and the message gives the sizes.
// ranks: 2
// halyard: the wording
// fails: MPI_Put: 8 bytes at displacement 3 do not fit in the window of rank 1 (16 bytes, in units of 4)
#include "rma.h"

int main(void) {
    int *base, pair[2] = {0};
    MPI_Win win;
    begin();
    return_errors();
    MPI_Win_allocate(16, 4, MPI_INFO_NULL, WORLD, &base, &win);
    MPI_Win_fence(0, win);
    if (rank == 0) MPI_Put(pair, 2, MPI_INT, 1, 3, 2, MPI_INT, win);
    MPI_Win_fence(0, win);
    return end();
}
