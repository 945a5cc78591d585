// ranks: 1 3
// halyard: MPICH keeps the shared pointer in a second file
// Each call that reads or writes, and its large-count twin, moves the right items and only the pointer that it uses.
#include "forms.h"

enum { BLOCK = 5, MINE = 4 * BLOCK, SKIPPED = 2 * BLOCK };

static void move(struct access a) {
    MPI_Status status;
    OK(MPI_File_seek(a.file, 1, MPI_SEEK_SET));
    OK(MPI_File_seek_shared(a.file, uses_shared_pointer(a.form) ? SKIPPED * size : 0, MPI_SEEK_SET));
    OK(transfer_in_order(WORLD, a, &status));
    EXPECT_COUNT(status, MPI_INT, a.count);
    MPI_Barrier(WORLD);
    EXPECT(position_of(a.file), uses_own_pointer(a.form) ? SKIPPED + a.count : 1);
    EXPECT(shared_position_of(a.file), uses_shared_pointer(a.form) ? (SKIPPED + a.count) * size : 0);
    MPI_Barrier(WORLD);
}

static void write_and_read(enum form form, int is_large) {
    int out[MINE], in[MINE + 1], whole[(SKIPPED + MINE) * size];
    MPI_File file = scratch();
    if (uses_shared_pointer(form)) view_plain(file, MPI_INT);
    else view_in_turn(file, 0, BLOCK, MPI_INT);
    for (int i = 0; i < MINE; i++)
        out[i] = uses_shared_pointer(form) ? SKIPPED * size + MINE * rank + i : place_in_turn(SKIPPED + i, BLOCK);
    for (int i = 0; i < LENGTH(whole); i++) whole[i] = i < SKIPPED * size ? 0 : i;

    move((struct access){file, form, WRITE, is_large, SKIPPED, NULL, 0, MPI_INT});
    EXPECT(size_of(file), 0);
    move((struct access){file, form, WRITE, is_large, SKIPPED, out, MINE, MPI_INT});
    settle(file);
    EXPECT_CONTENTS(whole, sizeof whole);
    EXPECT_FILES(1);

    memset(in, -1, sizeof in);
    move((struct access){file, form, READ, is_large, SKIPPED, in, MINE, MPI_INT});
    for (int i = 0; i <= MINE; i++) EXPECT(in[i], i < MINE ? out[i] : -1);
    close_file(&file);
}

int main(void) {
    begin_io();
    EACH_FORM(form) write_and_read(form, 0), write_and_read(form, 1);
    return end_io();
}
