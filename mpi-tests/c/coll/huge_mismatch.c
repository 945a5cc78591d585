// ranks: 2
// only: shm
// halyard: the other libraries hang or give wrong data
// Two ranks that disagree on a block of hundreds of megabytes both hear of it, and their next collectives work.
#include "check.h"

enum { HUGE_BLOCK = 300000000 };

int main(void) {
    begin();
    return_errors();
    int count = rank == 0 ? HUGE_BLOCK : 8, one = 1, sum = 0;
    char *all = calloc(2, count);
    for (int warm = 0; warm < 20; warm++) MPI_Barrier(WORLD);
    EXPECT_TRUE(MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, all, count, MPI_BYTE, WORLD) != MPI_SUCCESS);
    EXPECT(MPI_Barrier(WORLD), MPI_SUCCESS);
    EXPECT(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
    EXPECT(sum, 2);
    free(all);
    return end();
}
