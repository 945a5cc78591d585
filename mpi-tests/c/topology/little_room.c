// ranks: 2
// halyard: MPICH writes past the room
// MPI_Cart_get with room for fewer dimensions than the grid has gives the first ones.
#include "check.h"

int main(void) {
    int dims[] = {-1, -1}, periods[] = {-1, -1}, at[] = {-1, -1};
    MPI_Comm grid;
    begin();
    MPI_Cart_create(WORLD, 2, (int[]){2, 1}, (int[]){1, 0}, 0, &grid);
    MPI_Cart_get(grid, 1, dims, periods, at);
    EXPECT(dims[0], 2), EXPECT(periods[0], 1), EXPECT(at[0], rank);
    EXPECT(dims[1], -1), EXPECT(periods[1], -1), EXPECT(at[1], -1);
    MPI_Comm_free(&grid);
    return end();
}
