// ranks: 7
// A grid numbers its processes row by row, wraps only where it is periodic, and slices into smaller grids.
#include "../comm/comms.h"

static void balanced_dimensions(void) {
    static const int cases[][7] = {
        {6, 0, 0, 1, 3, 2, 1},   {7, 0, 0, 0, 7, 1, 1},     {6, 0, 3, 0, 2, 3, 1},  {1, 0, 0, 0, 1, 1, 1},
        {72, 0, 0, 1, 9, 8, 1},  {360, 0, 0, 0, 10, 6, 6},  {25, 0, 1, 0, 5, 1, 5}, {8, 2, 2, 2, 2, 2, 2},
        {1 << 30, 0, 0, 0, 1024, 1024, 1024},
    };
    for (int i = 0; i < LENGTH(cases); i++) {
        int dims[] = {cases[i][1], cases[i][2], cases[i][3]};
        MPI_Dims_create(cases[i][0], 3, dims);
        for (int axis = 0; axis < 3; axis++) EXPECT(dims[axis], cases[i][4 + axis]);
    }
}

static void inquiries(MPI_Comm grid) {
    int value, dims[2], periods[2], at[2], source, destination;
    MPI_Topo_test(grid, &value);
    EXPECT(value, MPI_CART);
    MPI_Cartdim_get(grid, &value);
    EXPECT(value, 2);
    MPI_Cart_get(grid, 2, dims, periods, at);
    EXPECT_TRUE(dims[0] == 2 && dims[1] == 3 && !periods[0] && periods[1] && at[0] == rank / 3 && at[1] == rank % 3);
    MPI_Cart_coords(grid, 5, 2, at);
    EXPECT_TRUE(at[0] == 1 && at[1] == 2);
    MPI_Cart_rank(grid, (int[]){1, -7}, &value);
    EXPECT(value, 5);
    MPI_Cart_shift(grid, 0, 1, &source, &destination);
    EXPECT(source, rank < 3 ? MPI_PROC_NULL : rank - 3);
    EXPECT(destination, rank < 3 ? rank + 3 : MPI_PROC_NULL);
    MPI_Cart_shift(grid, 1, -4, &source, &destination);
    EXPECT(source, rank / 3 * 3 + (rank + 1) % 3);
    EXPECT(destination, rank / 3 * 3 + (rank + 2) % 3);
    MPI_Cart_shift(grid, 0, 0, &source, &destination);
    EXPECT_TRUE(source == rank && destination == rank);
}

static void slices(MPI_Comm grid) {
    int length, periodic, at;
    MPI_Comm slice;
    MPI_Cart_sub(grid, (int[]){0, 1}, &slice);
    MPI_Cart_get(slice, 1, &length, &periodic, &at);
    EXPECT_TRUE(length == 3 && periodic && at == rank % 3);
    EXPECT_REACHES(slice, 3, rank / 3 * 3, 1);
    MPI_Cart_sub(grid, (int[]){1, 0}, &slice);
    EXPECT_REACHES(slice, 2, rank % 3, 3);
    MPI_Cart_sub(grid, (int[]){0, 0}, &slice);
    if (slice == MPI_COMM_NULL) return;
    MPI_Cartdim_get(slice, &length);
    EXPECT(length, 0);
    EXPECT_REACHES(slice, 1, rank, 1);
}

int main(void) {
    int dims[] = {2, 3}, periods[] = {0, 1}, value;
    MPI_Comm grid, copy;
    begin();
    balanced_dimensions();
    MPI_Cart_map(WORLD, 2, dims, periods, &value);
    EXPECT(value, rank < 6 ? rank : MPI_UNDEFINED);
    MPI_Cart_map(WORLD, 2, (int[]){2, 0}, periods, &value);
    EXPECT(value, MPI_UNDEFINED);
    MPI_Cart_create(WORLD, 0, dims, periods, 0, &grid);
    if (rank == 0) EXPECT_REACHES(grid, 1, 0, 1);
    else EXPECT_TRUE(grid == MPI_COMM_NULL);
    MPI_Cart_create(WORLD, 2, dims, periods, 0, &grid);
    EXPECT(grid == MPI_COMM_NULL, rank == 6);
    if (rank == 6) return end();

    MPI_Comm_split(grid, 0, 0, &copy);
    MPI_Topo_test(copy, &value);
    EXPECT(value, MPI_UNDEFINED);
    MPI_Comm_free(&copy);
    MPI_Comm_dup(grid, &copy);
    EXPECT_REACHES(grid, 6, 0, 1);
    inquiries(copy);
    slices(copy);
    MPI_Comm_free(&copy);
    return end();
}
