// ranks: 3
// halyard: other MPIs move the data when the program calls them
// A nonblocking write reaches the file while no rank is in MPI, and one whose request is freed does by the close.
#include "disk.h"

enum { MINE = 20000, RANKS = 3 };

static int out[MINE], whole[RANKS * MINE];

static int is_all_there(void) {
    static int got[LENGTH(whole)];
    FILE *stream = fopen(NAME, "r");
    size_t count = fread(got, sizeof(int), LENGTH(got), stream);
    fclose(stream);
    return count == LENGTH(got) && memcmp(got, whole, sizeof got) == 0;
}

static MPI_File start(int is_collective, int block, MPI_Request *request) {
    MPI_File file = open_file(WORLD, NAME, MPI_MODE_CREATE | MPI_MODE_WRONLY);
    for (int i = 0; i < MINE; i++) out[i] = place_in_turn(i, block);
    set_hint(file, "cb_buffer_size", "65536");
    view_in_turn(file, 0, block, MPI_INT);
    OK((is_collective ? MPI_File_iwrite_all : MPI_File_iwrite)(file, out, MINE, MPI_INT, request));
    return file;
}

static void while_outside_mpi(int is_collective, int block) {
    MPI_Request request;
    MPI_File file = start(is_collective, block, &request);
    while (!is_all_there()) usleep(2000);
    OK(MPI_Wait(&request, NO_STATUS));
    close_file(&file);
    delete_file(NAME);
}

static void freed(void) {
    MPI_Request request;
    disk.delay_us = 50000;
    MPI_File file = start(0, MINE, &request);
    OK(MPI_Request_free(&request));
    close_file(&file);
    EXPECT_CONTENTS(whole, sizeof whole);
    EXPECT_FAULTS();
    delete_file(NAME);
}

int main(void) {
    begin_io();
    for (int i = 0; i < LENGTH(whole); i++) whole[i] = i;
    for (int is_collective = 0; is_collective < 2; is_collective++)
        while_outside_mpi(is_collective, MINE), while_outside_mpi(is_collective, 2);
    freed();
    return end_io();
}
