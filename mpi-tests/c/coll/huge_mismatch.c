// ranks: 2 3
// only: shm
// halyard: MPICH, MVAPICH and Intel MPI do not tell the rank with the longer block
// Ranks that disagree on a block of hundreds of megabytes hear of it, and their next collectives work.
#include "check.h"

enum { LONG_BLOCK = 128 << 20 };

static void expect_in_step(void) {
    int one = 1, sum = 0;
    EXPECT(MPI_Barrier(WORLD), MPI_SUCCESS);
    EXPECT(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
    EXPECT(sum, size);
}

int main(void) {
    const int blocks[] = {LONG_BLOCK, LONG_BLOCK + 1, 300000000};
    begin();
    return_errors();
    for (int warm = 0; warm < 20; warm++) MPI_Barrier(WORLD);
    for (int i = 0; i < LENGTH(blocks); i++) {
        int count = rank == 0 ? blocks[i] : 8;
        char *all = calloc(size, count);
        EXPECT_TRUE(MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, all, count, MPI_BYTE, WORLD) != MPI_SUCCESS);
        expect_in_step();
        EXPECT_TRUE(MPI_Bcast(all, count, MPI_BYTE, 0, WORLD) != MPI_SUCCESS || rank == 0);
        expect_in_step();
        EXPECT_TRUE(MPI_Allreduce(MPI_IN_PLACE, all, count, MPI_BYTE, MPI_BOR, WORLD) != MPI_SUCCESS);
        expect_in_step();
        free(all);
    }
    return end();
}
