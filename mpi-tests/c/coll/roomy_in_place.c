// ranks: 10
// halyard: the other libraries give wrong data
// The root of a gather among many ranks, in place and with too much room, gets an error and does not wait for ever.
#include "check.h"

enum { SENT = 3, ROOM = 600 };

int main(void) {
    static int all[10 * ROOM];
    begin();
    return_errors();
    int outcome = MPI_Gather(rank ? all : MPI_IN_PLACE, SENT, MPI_INT, all, ROOM, MPI_INT, 0, WORLD);
    if (rank == 0) EXPECT_CLASS(outcome, MPI_ERR_NOT_SAME);
    EXPECT(MPI_Barrier(WORLD), MPI_SUCCESS);
    return end();
}
