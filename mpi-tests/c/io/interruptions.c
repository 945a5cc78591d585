// ranks: 2
// also: nocma
// halyard: other MPIs take EINTR for an error
// System calls that are interrupted, or move only a part, are made again until all is done.
#include "disk.h"
#include "forms.h"

enum { MINE = 3000 };

static void round_trip(struct disk trouble, enum form form, int block) {
    static int out[MINE], in[MINE + 1], whole[2 * MINE];
    MPI_Status status;
    MPI_File file = scratch();
    view_in_turn(file, 0, block, MPI_INT);
    for (int i = 0; i < MINE; i++) out[i] = place_in_turn(i, block);
    for (int i = 0; i < LENGTH(whole); i++) whole[i] = i;
    disk = trouble;
    OK(MPI_File_set_size(file, 1));
    OK(transfer((struct access){file, form, WRITE, 0, 0, out, MINE, MPI_INT}, &status));
    EXPECT_COUNT(status, MPI_INT, MINE);
    settle(file);
    EXPECT_CONTENTS(whole, sizeof whole);

    memset(in, -1, sizeof in);
    OK(transfer((struct access){file, form, READ, 0, 0, in, MINE + (block < MINE), MPI_INT}, &status));
    EXPECT_COUNT(status, MPI_INT, MINE);
    for (int i = 0; i <= MINE; i++) EXPECT(in[i], i < MINE ? out[i] : -1);
    EXPECT_FAULTS();
    close_file(&file);
}

int main(void) {
    enum form forms[] = {AT, I_AT, AT_ALL, I_AT_ALL};
    struct disk troubles[] = {{.interrupts = 1}, {.most = 1001}, {.interrupts = 1, .most = 7}};
    begin_io();
    for (int t = 0; t < LENGTH(troubles); t++)
        for (int f = 0; f < LENGTH(forms); f++)
            round_trip(troubles[t], forms[f], MINE), round_trip(troubles[t], forms[f], 5);
    return end_io();
}
