// ranks: 3
// A resized extent alone sets the distance between repetitions, even when that makes sent items overlap or
// gathered items interleave.
#include "check.h"

enum { RUN = 6, TIMES = 4, ROWS = 5000 };

static void run(void) {
    static int column[ROWS], matrix[ROWS * 3];
    int out[64], in[RUN * TIMES], from = (rank + 2) % 3;
    MPI_Datatype base, item, whole;
    for (int i = 0; i < 64; i++) out[i] = 100 * rank + i;
    for (int step = 0; step <= RUN + 1; step++) {
        MPI_Type_contiguous(RUN, MPI_INT, &base);
        MPI_Type_create_resized(base, 0, step * sizeof(int), &item);
        MPI_Type_contiguous(TIMES, item, &whole);
        MPI_Type_commit(&item);
        MPI_Type_commit(&whole);
        for (int nested = 0; nested < 2; nested++) {
            for (int i = 0; i < RUN * TIMES; i++) in[i] = -1;
            MPI_Sendrecv(out, nested ? 1 : TIMES, nested ? whole : item, (rank + 1) % 3, 0, in, RUN * TIMES, MPI_INT,
                         from, 0, WORLD, MPI_STATUS_IGNORE);
            for (int i = 0; i < RUN * TIMES; i++) EXPECT(in[i], 100 * from + i / RUN * step + i % RUN);
        }
        MPI_Type_free(&base);
        MPI_Type_free(&item);
        MPI_Type_free(&whole);
    }
    MPI_Type_vector(ROWS, 1, 3, MPI_INT, &base);
    MPI_Type_create_resized(base, 0, sizeof(int), &item);
    MPI_Type_commit(&item);
    for (int i = 0; i < ROWS; i++) column[i] = 3 * i + rank;
    MPI_Gather(column, ROWS, MPI_INT, matrix, 1, item, 1, WORLD);
    for (int i = 0; rank == 1 && i < ROWS * 3; i++) EXPECT(matrix[i], i);
    MPI_Type_free(&base);
    MPI_Type_free(&item);
}

int main(void) {
    begin();
    EXPECT(size, 3);
    run();
    return end();
}
