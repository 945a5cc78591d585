// ranks: 1 3
// halyard: MPICH mixes up the data of collective calls that are under way together
// Requests on files pile up, mix with messages, and end in any order.
#include "io.h"

enum { MANY = 300, BLOCK = 4, MINE = MANY * BLOCK };

static int out[MINE], in[MINE];

static MPI_File prepare(const char *name) {
    MPI_File file = open_file(WORLD, name, SCRATCH);
    view_in_turn(file, 0, 1, MPI_INT);
    memset(in, -1, sizeof in);
    return file;
}

static void check_and_close(MPI_File *file) {
    int whole[MINE * size];
    settle(*file);
    view_plain(*file, MPI_INT);
    EXPECT(size_of(*file), sizeof whole);
    OK(MPI_File_read(*file, whole, LENGTH(whole), MPI_INT, NO_STATUS));
    for (int i = 0; i < LENGTH(whole); i++) EXPECT(whole[i], i);
    close_file(file);
}

// The pointer moves as a call starts.
static void many_in_flight(int together) {
    MPI_Request requests[MANY];
    MPI_Status status;
    MPI_File file = prepare(NAME);
    for (int i = 0; i < MANY; i++) {
        OK((together ? MPI_File_iwrite_all : MPI_File_iwrite)(file, &out[i * BLOCK], BLOCK, MPI_INT, &requests[i]));
        EXPECT(position_of(file), (i + 1) * BLOCK);
    }
    for (int i = MANY - 1; i >= 0; i--) OK(MPI_Wait(&requests[i], NO_STATUS));
    OK(MPI_File_seek(file, 0, MPI_SEEK_SET));
    for (int i = 0; i < MANY; i++)
        OK((together ? MPI_File_iread_all : MPI_File_iread)(file, &in[i * BLOCK], BLOCK, MPI_INT, &requests[i]));
    for (int i = 0, index; i < MANY; i++) {
        OK(MPI_Waitany(MANY, requests, &index, &status));
        EXPECT_COUNT(status, MPI_INT, BLOCK);
        EXPECT(in[index * BLOCK], out[index * BLOCK]);
    }
    EXPECT(memcmp(in, out, sizeof in), 0);
    check_and_close(&file);
}

static void among_messages(void) {
    int from = -1, previous = (rank + size - 1) % size;
    MPI_Request requests[5];
    MPI_Status statuses[5];
    MPI_File file = prepare(NAME);
    MPI_Irecv(&from, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]);
    OK(MPI_File_iwrite_at_all(file, BLOCK, &out[BLOCK], MINE - BLOCK, MPI_INT, &requests[1]));
    MPI_Ibarrier(WORLD, &requests[2]);
    OK(MPI_File_iwrite_at(file, 0, out, BLOCK, MPI_INT, &requests[3]));
    MPI_Issend(&rank, 1, MPI_INT, NEXT, 7, WORLD, &requests[4]);
    OK(MPI_Waitall(5, requests, statuses));
    EXPECT_STATUS(statuses[0], previous, 7, 1, MPI_INT);
    EXPECT(from, previous);
    EXPECT_COUNT(statuses[1], MPI_INT, MINE - BLOCK);
    EXPECT_COUNT(statuses[3], MPI_INT, BLOCK);
    for (int i = 0; i < 5; i++) EXPECT_TRUE(requests[i] == MPI_REQUEST_NULL);
    check_and_close(&file);
}

static void polled_after_the_type_is_freed(void) {
    int is_done = 0, is_cancelled = -1;
    MPI_Request request;
    MPI_Status status;
    MPI_File file = prepare(NAME);
    MPI_Datatype block = padded(BLOCK, MPI_INT, BLOCK * sizeof(int));
    OK(MPI_File_iwrite_all(file, out, MANY, block, &request));
    MPI_Type_free(&block);
    while (!is_done) OK(MPI_Request_get_status(request, &is_done, &status));
    OK(MPI_Test(&request, &is_done, &status));
    EXPECT_TRUE(is_done && request == MPI_REQUEST_NULL);
    EXPECT_COUNT(status, MPI_INT, MINE);
    MPI_Test_cancelled(&status, &is_cancelled);
    EXPECT(is_cancelled, 0);
    check_and_close(&file);
}

// Collective calls are ordered on each file, but not between files.
static void two_files_in_either_order(void) {
    MPI_File files[2] = {prepare("first"), prepare("second")};
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++) OK(MPI_File_iwrite_all(files[(i + rank) % 2], out, MINE, MPI_INT, &requests[i]));
    for (int i = 0; i < 2; i++) OK(MPI_Wait(&requests[i], NO_STATUS));
    for (int i = 0; i < 2; i++) check_and_close(&files[i]);
}

// The others join rank 0's collective call only after its independent ones have ended.
static void independent_calls_pass_a_collective_one(void) {
    MPI_Request collective, independent;
    MPI_File file = prepare(NAME);
    if (rank != 0) MPI_Barrier(WORLD);
    OK(MPI_File_iwrite_at_all(file, 2, &out[2], MINE - 2, MPI_INT, &collective));
    OK(MPI_File_iwrite_at(file, 0, &out[0], 1, MPI_INT, &independent));
    OK(MPI_Wait(&independent, NO_STATUS));
    OK(MPI_File_write_at(file, 1, &out[1], 1, MPI_INT, NO_STATUS));
    if (rank == 0) MPI_Barrier(WORLD);
    OK(MPI_Wait(&collective, NO_STATUS));
    check_and_close(&file);
}

static void a_blocking_collective_follows_a_pending_one(void) {
    MPI_Request request;
    MPI_File file = prepare(NAME);
    OK(MPI_File_iwrite_all(file, out, MINE / 2, MPI_INT, &request));
    if (rank == 1) OK(MPI_Wait(&request, NO_STATUS));
    OK(MPI_File_write_all(file, &out[MINE / 2], MINE / 2, MPI_INT, NO_STATUS));
    OK(MPI_Wait(&request, NO_STATUS));
    check_and_close(&file);
}

static void other_calls_go_between_the_halves_of_a_split_one(void) {
    MPI_Status status;
    MPI_File file = prepare(NAME);
    OK(MPI_File_write_at_all_begin(file, 1, &out[1], MINE - 1, MPI_INT));
    MPI_Barrier(WORLD);
    OK(MPI_File_write_at(file, 0, out, 1, MPI_INT, NO_STATUS));
    OK(MPI_File_write_at_all_end(file, &out[1], &status));
    EXPECT_COUNT(status, MPI_INT, MINE - 1);
    check_and_close(&file);
}

int main(void) {
    begin_io();
    for (int i = 0; i < MINE; i++) out[i] = place_in_turn(i, 1);
    many_in_flight(0);
    many_in_flight(1);
    among_messages();
    polled_after_the_type_is_freed();
    two_files_in_either_order();
    independent_calls_pass_a_collective_one();
    a_blocking_collective_follows_a_pending_one();
    other_calls_go_between_the_halves_of_a_split_one();
    return end_io();
}
