// ranks: 1
// A dimension with MPI_DISTRIBUTE_NONE and several processes is dealt out in blocks in C order, and whole in Fortran's.
#include "check.h"

static void expect_share(int process, int order, int first, int span, int count) {
    const int sizes[] = {6, 4}, grid[] = {2, 2}, kinds[] = {MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK};
    const int lengths[] = {MPI_DISTRIBUTE_DFLT_DARG, MPI_DISTRIBUTE_DFLT_DARG};
    MPI_Datatype type;
    MPI_Aint lower, extent;
    int bytes;
    MPI_Type_create_darray(4, process, 2, sizes, kinds, lengths, grid, order, MPI_BYTE, &type);
    MPI_Type_size(type, &bytes);
    MPI_Type_get_true_extent(type, &lower, &extent);
    EXPECT(lower, first), EXPECT(extent, span), EXPECT(bytes, count);
    MPI_Type_free(&type);
}

int main(void) {
    begin();
    for (int process = 0; process < 4; process++) {
        expect_share(process, MPI_ORDER_C, process / 2 * 12 + process % 2 * 2, 10, 6);
        expect_share(process, MPI_ORDER_FORTRAN, process % 2 * 12, 12, 12);
    }
    return end();
}
