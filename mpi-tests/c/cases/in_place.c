// ranks: 3
// MPI_IN_PLACE works for a reduce at any root and for allgatherv and alltoallv with gapped, reversed
// displacements.
#include "check.h"

enum { MAX = 30000 };
static int data[3 * (MAX + 1)];

static void run(void) {
    for (int n = 3; n <= MAX; n *= 100) {
        for (int root = 0; root < 3; root++) {
            for (int i = 0; i < n; i++) data[i] = i + (1 << rank);
            if (rank == root) MPI_Reduce(MPI_IN_PLACE, data, n, MPI_INT, MPI_SUM, root, WORLD);
            else MPI_Reduce(data, NULL, n, MPI_INT, MPI_SUM, root, WORLD);
            for (int i = 0; i < n; i++) EXPECT(data[i], rank == root ? 3 * i + 7 : i + (1 << rank));
        }
        int slot = n + 1, counts[3] = {n, n, n}, places[3] = {2 * slot, slot, 0};
        for (int i = 0; i < 3 * slot; i++) data[i] = i % slot < n && 2 - i / slot == rank ? i : -1;
        MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, data, counts, places, MPI_INT, WORLD);
        for (int i = 0; i < 3 * slot; i++) EXPECT(data[i], i % slot < n ? i : -1);
        for (int i = 0; i < 3 * slot; i++) data[i] = i % slot < n ? 9 * (i % slot) + 3 * rank + 2 - i / slot : -1;
        MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, data, counts, places, MPI_INT, WORLD);
        for (int i = 0; i < 3 * slot; i++)
            EXPECT(data[i], i % slot < n ? 9 * (i % slot) + 3 * (2 - i / slot) + rank : -1);
    }
}

int main(void) {
    begin();
    EXPECT(size, 3);
    run();
    return end();
}
