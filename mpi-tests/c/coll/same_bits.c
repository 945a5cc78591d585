// ranks: 3 5 7
// halyard: the standard only advises this
// A sum of doubles has the same bits on every rank, in every form, at every length, root and repetition.
#include "coll.h"

enum { MOST = 50000 };
static double in[MOST], out[MOST], first[MOST];

static void sum(int n) {
    RUN(MPI_Allreduce, MPI_Iallreduce, in, out, n, MPI_DOUBLE, MPI_SUM, WORLD);
    EXPECT(memcmp(out, first, n * sizeof *out), 0);
    memset(out, 0, sizeof out);
    RUN(MPI_Reduce, MPI_Ireduce, in, out, n, MPI_DOUBLE, MPI_SUM, turn % size, WORLD);
    if (rank == turn % size) EXPECT(memcmp(out, first, n * sizeof *out), 0);
    RUN(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, in, out, n / size, MPI_DOUBLE, MPI_SUM, WORLD);
    EXPECT(memcmp(out, first + rank * (n / size), n / size * sizeof *out), 0);
}

static double term(int from, int i) { return (from % 2 ? -1e3 : 1e3) / (1 + filler(i, from) * (1 + from)); }

int main(void) {
    begin();
    for (int i = 0; i < MOST; i++) in[i] = term(rank, i);
    MPI_Allreduce(in, first, MOST, MPI_DOUBLE, MPI_SUM, WORLD);
    MPI_Bcast(first, MOST, MPI_DOUBLE, 0, WORLD);
    // The order must matter to these terms, or the test proves nothing.
    int differing = 0;
    for (int i = 0; i < MOST; i++) {
        double backwards = 0;
        for (int p = size - 1; p >= 0; p--) backwards += term(p, i);
        differing += backwards != first[i];
    }
    EXPECT_TRUE(differing > MOST / 20);
    const int sizes[] = {1, 12, 500, 3000, MOST};
    in_every_form(sum, sizes, LENGTH(sizes));
    return end();
}
