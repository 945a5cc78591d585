// ranks: 2
// not: openmpi, which has no large-count calls
// With MPI_BOTTOM, the displacements of a large-count v form are addresses.
#include "check.h"

int main(void) {
    static int first;
    int second = 0, mine;
    MPI_Aint places[2];
    MPI_Count bytes[] = {sizeof first, sizeof second};
    begin();
    MPI_Get_address(&first, &places[0]);
    MPI_Get_address(&second, &places[1]);
    mine = 10 + rank;
    MPI_Gatherv_c(&mine, sizeof mine, MPI_BYTE, MPI_BOTTOM, bytes, places, MPI_BYTE, 0, WORLD);
    if (rank == 0) EXPECT_TRUE(first == 10 && second == 11);
    first = 20, second = 21;
    MPI_Scatterv_c(MPI_BOTTOM, bytes, places, MPI_BYTE, &mine, sizeof mine, MPI_BYTE, 1, WORLD);
    EXPECT(mine, 20 + rank);
    return end();
}
