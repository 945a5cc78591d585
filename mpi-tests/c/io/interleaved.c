// ranks: 3
// also: nocma
// halyard: MPICH reads, changes and writes back the bytes between a rank's own
// Independent writes through interleaved views, made at the same time, leave each other's bytes alone, also against
// a rank that writes plain ranges, and while the file grows.
#include "io.h"

enum { BLOCK = 3, BLOCKS = 4000, MINE = BLOCK * BLOCKS, ROUNDS = 12 };

int main(void) {
    static int out[MINE], whole[3 * MINE];
    begin_io();
    MPI_File file = scratch();
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < MINE; i++) out[i] = 1000000 * round + place_in_turn(i, BLOCK);
        for (int i = 0; i < LENGTH(whole); i++) whole[i] = 1000000 * round + i;
        if (round % 2) OK(MPI_File_set_size(file, 0));
        int is_plain = rank == 2 && round >= ROUNDS / 2;
        MPI_Datatype tile = padded(BLOCK, MPI_INT, size * BLOCK * sizeof(int));
        OK(MPI_File_set_view(file, rank * BLOCK * sizeof(int), MPI_INT, is_plain ? MPI_INT : tile, "native", NO_INFO));
        MPI_Type_free(&tile);
        if (!is_plain) OK(MPI_File_write(file, out, MINE, MPI_INT, NO_STATUS));
        for (int b = 0; b < BLOCKS && is_plain; b++)
            OK(MPI_File_write_at(file, size * BLOCK * b, &out[BLOCK * b], BLOCK, MPI_INT, NO_STATUS));
        settle(file);
        EXPECT_CONTENTS(whole, sizeof whole);
        MPI_Barrier(WORLD);
    }
    close_file(&file);
    return end_io();
}
