// ranks: 3
// halyard: MPICH and Open MPI let a reader see part of a write
// In atomic mode a reader sees all of a write or none of it, and needs no sync to see one that has ended.
#include "disk.h"
#include "forms.h"

enum { CELLS = 6000, ROUNDS = 40 };

static int cells[CELLS];

static int is_atomic(MPI_File file) {
    int flag = -1;
    OK(MPI_File_get_atomicity(file, &flag));
    return flag;
}

static void write_all_cells(MPI_File file, enum form form, int value) {
    for (int i = 0; i < CELLS; i++) cells[i] = value;
    OK(transfer((struct access){file, form, WRITE, 0, 0, cells, CELLS, MPI_INT}, NO_STATUS));
}

static int read_all_cells(MPI_File file, enum form form) {
    OK(transfer((struct access){file, form, READ, 0, 0, cells, CELLS, MPI_INT}, NO_STATUS));
    for (int i = 0; i < CELLS; i++) EXPECT(cells[i], cells[0]);
    return cells[0];
}

// All ranks see the same cells, in runs of `run` with a hole after each.
static void compete(MPI_File file, int run) {
    MPI_Datatype tile = padded(run, MPI_INT, (run + 1) * sizeof(int));
    OK(MPI_File_set_view(file, 0, MPI_INT, tile, "native", NO_INFO));
    MPI_Type_free(&tile);
    if (rank == 0) write_all_cells(file, AT, -run);
    MPI_Barrier(WORLD);
    EXPECT(read_all_cells(file, AT), -run);
    MPI_Barrier(WORLD);
    // Pauses in the middle of each transfer invite the others in.
    disk = (struct disk){.most = sizeof cells / 3, .delay_us = 100};
    for (int round = 0; round < ROUNDS; round++) {
        enum form form = round / 2 % AT_ALL;
        if ((round + rank) % 2) write_all_cells(file, form, round * size + rank);
        else read_all_cells(file, form);
    }
    // Of collective writes that overlap, one wins whole.
    for (enum form form = AT_ALL; form < SHARED; form++) {
        MPI_Barrier(WORLD);
        write_all_cells(file, form, form * size + rank);
        MPI_Barrier(WORLD);
        EXPECT(read_all_cells(file, form) / size, form);
    }
    EXPECT_FAULTS();
}

int main(void) {
    begin_io();
    MPI_File file = scratch();
    EXPECT(is_atomic(file), 0);
    OK(MPI_File_set_atomicity(file, 1));
    EXPECT(is_atomic(file), 1);
    compete(file, CELLS);
    compete(file, 20);
    EXPECT_FILES(1);
    OK(MPI_File_set_atomicity(file, 0));
    EXPECT(is_atomic(file), 0);
    close_file(&file);
    return end_io();
}
