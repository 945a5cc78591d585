// ranks: 3
// One item of an empty type pairs with a zero count in gatherv and scatterv, without a hang or a message left
// for the next call.
#include "check.h"

int main(void) {
    begin();
    EXPECT(size, 3);
    int ones[3] = {1, 1, 1}, zeros[3] = {0}, places[3] = {0, 1, 2};
    MPI_Datatype empty;
    MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_commit(&empty);
    for (int at_root = 0; at_root < 2; at_root++) {
        int mine = 10 + rank, all[3] = {-1, -1, -1}, *counts = at_root ? ones : zeros;
        MPI_Datatype root_type = at_root ? empty : MPI_INT, own_type = at_root ? MPI_INT : empty;
        MPI_Gatherv(&mine, !at_root, own_type, all, counts, zeros, root_type, 1, WORLD);
        EXPECT(all[0], -1);
        MPI_Gatherv(&mine, 1, MPI_INT, all, ones, places, MPI_INT, 1, WORLD);
        for (int p = 0; rank == 1 && p < 3; p++) EXPECT(all[p], 10 + p);
        mine = -1;
        MPI_Scatterv(all, counts, zeros, root_type, &mine, !at_root, own_type, 1, WORLD);
        EXPECT(mine, -1);
        MPI_Scatterv(all, ones, places, MPI_INT, &mine, 1, MPI_INT, 1, WORLD);
        EXPECT(mine, 10 + rank);
    }
    MPI_Type_free(&empty);
    return end();
}
