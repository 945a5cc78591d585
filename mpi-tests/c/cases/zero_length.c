// ranks: 3
// Empty messages still match, and a count of empty types pairs with a zero count in alltoallv and alltoallw
// without hanging or leaving a stray message.
#include "check.h"

static void run(void) {
    int ones[3] = {1, 1, 1}, zeros[3] = {0}, places[3] = {0, 1, 2}, out[3], in[3] = {-1, -1, -1}, count;
    int to = (rank + 1) % 3, from = (rank + 2) % 3;
    MPI_Datatype empty;
    MPI_Status status;
    MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_commit(&empty);
    MPI_Datatype empties[3] = {empty, empty, empty}, ints[3] = {MPI_INT, MPI_INT, MPI_INT};
    MPI_Sendrecv(NULL, 0, MPI_INT, to, 11, in, 3, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    EXPECT(count, 0);
    EXPECT(status.MPI_SOURCE, from);
    EXPECT(status.MPI_TAG, 11);
    MPI_Get_count(&status, empty, &count);
    EXPECT(count, 0);
    EXPECT(in[0], -1);
    MPI_Allreduce(NULL, NULL, 0, MPI_INT, MPI_SUM, WORLD);
    for (int style = 0; style < 2; style++) {
        for (int p = 0; p < 3; p++) out[p] = 100 * style + 10 * rank + p, in[p] = -1;
        if (style == 0) MPI_Alltoallw(out, ones, zeros, empties, in, zeros, zeros, ints, WORLD);
        if (style == 1) MPI_Alltoallv(out, zeros, zeros, MPI_INT, in, ones, zeros, empty, WORLD);
        for (int p = 0; p < 3; p++) EXPECT(in[p], -1);
        int bytes[3] = {0, sizeof(int), 2 * sizeof(int)};
        if (style == 0) MPI_Alltoallw(out, ones, bytes, ints, in, ones, bytes, ints, WORLD);
        if (style == 1) MPI_Alltoallv(out, ones, places, MPI_INT, in, ones, places, MPI_INT, WORLD);
        for (int p = 0; p < 3; p++) EXPECT(in[p], 100 * style + 10 * p + rank);
    }
    MPI_Type_free(&empty);
}

int main(void) {
    begin();
    EXPECT(size, 3);
    run();
    return end();
}
