// ranks: 3
// halyard: MPICH 5.0 does not get through it
// Items of an empty type pair with a count of 0 in every collective, and leave no message for the next call.
#include "types.h"

static void expect_next_call_intact(void) {
    int values[3], mine[] = {rank, rank, rank};
    MPI_Alltoall(mine, 1, MPI_INT, values, 1, MPI_INT, WORLD);
    EXPECT_TRUE(values[0] == 0 && values[1] == 1 && values[2] == 2);
    MPI_Bcast(mine, 1, MPI_INT, 1, WORLD);
    EXPECT(mine[0], 1);
}

static void keep(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)in, (void)inout, (void)count, (void)type;
}

// The ranks in `mask` describe nothing as items of `empty`, and the others as no ints.
static void pair_up(MPI_Datatype empty, int mask) {
    int count = mask >> rank & 1 ? 2 : 0, counts[] = {count, count, count}, places[3] = {0}, out = 1, in = 2;
    MPI_Datatype type = count ? empty : MPI_INT, types[] = {type, type, type};
    MPI_Request requests[2];
    MPI_Bcast(&in, count, type, 1, WORLD);
    MPI_Gather(&out, count, type, &in, count, type, 1, WORLD);
    MPI_Scatter(&out, count, type, &in, count, type, 1, WORLD);
    MPI_Allgather(&out, count, type, &in, count, type, WORLD);
    MPI_Allgatherv(&out, count, type, &in, counts, places, type, WORLD);
    MPI_Alltoall(&out, count, type, &in, count, type, WORLD);
    MPI_Alltoallw(MPI_IN_PLACE, NULL, NULL, NULL, &in, counts, places, types, WORLD);
    expect_next_call_intact();
    MPI_Igatherv(&out, count, type, &in, counts, places, type, 2, WORLD, &requests[0]);
    MPI_Ialltoallv(&out, counts, places, type, &in, counts, places, type, WORLD, &requests[1]);
    for (int i = 0; i < 2; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    expect_next_call_intact();
    EXPECT(in, 2);
}

int main(void) {
    int out = 1, in = 2;
    MPI_Op op;
    begin();
    MPI_Op_create(keep, 0, &op);
    MPI_Datatype empties[] = {contiguous(0, MPI_INT), resized(vector(3, 0, 2, MPI_DOUBLE), -8, 64)};
    for (int i = 0; i < LENGTH(empties); i++) {
        for (int mask = 1; mask < 8; mask++) pair_up(committed(empties[i]), mask);
        MPI_Allreduce(&out, &in, 5, empties[i], op, WORLD);
        MPI_Scan(&out, &in, 5, empties[i], op, WORLD);
        MPI_Reduce_scatter_block(&out, &in, 5, empties[i], op, WORLD);
        expect_next_call_intact();
        EXPECT(in, 2);
    }
    return end();
}
