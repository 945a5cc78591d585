// ranks: 4
// halyard: MPICH and Open MPI need not serve the pointer while rank 0 is away
// Ranks that compete for the shared pointer each get a place of their own, and ordered calls go by rank.
#include "io.h"

enum { RECORDS = 200, FIELDS = 3 };

static void writers_compete(MPI_File file) {
    static int records[RECORDS][FIELDS];
    MPI_Request requests[RECORDS];
    for (int i = 0; i < RECORDS; i++) {
        records[i][0] = rank, records[i][1] = i, records[i][2] = ~(rank * RECORDS + i);
        requests[i] = MPI_REQUEST_NULL;
        if (i % 2) OK(MPI_File_iwrite_shared(file, records[i], FIELDS, MPI_INT, &requests[i]));
        else OK(MPI_File_write_shared(file, records[i], FIELDS, MPI_INT, NO_STATUS));
    }
    OK(MPI_Waitall(RECORDS, requests, MPI_STATUSES_IGNORE));
    settle(file);
    EXPECT(shared_position_of(file), size * RECORDS * FIELDS);
    MPI_Barrier(WORLD);

    // A rank's records are in the order of its calls.
    int next[size], record[FIELDS];
    memset(next, 0, sizeof next);
    for (int i = 0; i < size * RECORDS; i++) {
        OK(MPI_File_read(file, record, FIELDS, MPI_INT, NO_STATUS));
        EXPECT(record[2], ~(record[0] * RECORDS + record[1]));
        EXPECT(record[1], next[record[0]]++);
    }
}

static void readers_compete(MPI_File file) {
    int seen[size * RECORDS], record[FIELDS];
    MPI_Status status;
    memset(seen, 0, sizeof seen);
    OK(MPI_File_seek_shared(file, 0, MPI_SEEK_SET));
    for (;;) {
        OK(MPI_File_read_shared(file, record, FIELDS, MPI_INT, &status));
        if (count_of(&status, MPI_INT) == 0) break;
        seen[record[0] * RECORDS + record[1]]++;
    }
    MPI_Allreduce(MPI_IN_PLACE, seen, LENGTH(seen), MPI_INT, MPI_SUM, WORLD);
    for (int i = 0; i < LENGTH(seen); i++) EXPECT(seen[i], 1);
}

// Rank r has r letters, so rank 0 has none. No barrier parts the calls.
static void ordered_calls_follow_each_other(void) {
    char out[3], in[4] = {0};
    MPI_File file = scratch();
    for (int round = 0; round < 3; round++) {
        memset(out, 'a' + 4 * round + rank, sizeof out);
        OK(MPI_File_write_ordered(file, out, rank, MPI_BYTE, NO_STATUS));
    }
    OK(MPI_File_seek_shared(file, -6, MPI_SEEK_CUR));
    settle(file);
    EXPECT_CONTENTS("bccdddfgghhhjkklll", 18);
    OK(MPI_File_read_ordered(file, in, 3 - rank, MPI_BYTE, NO_STATUS));
    EXPECT_TEXT(in, ((const char *[]){"jkk", "ll", "l", ""})[rank]);
    close_file(&file);
}

// Rank 0 stays out of MPI until the last rank has written.
static void the_pointer_needs_no_help(void) {
    struct stat status = {0};
    MPI_File file = scratch();
    if (rank == size - 1) OK(MPI_File_write_shared(file, "x", 1, MPI_BYTE, NO_STATUS));
    while (rank == 0 && stat(NAME, &status) == 0 && status.st_size == 0) usleep(1000);
    if (rank == 0) EXPECT(status.st_size, 1);
    close_file(&file);
}

int main(void) {
    begin_io();
    MPI_File file = scratch();
    MPI_Datatype tile = padded(2, MPI_INT, 3 * sizeof(int));
    OK(MPI_File_set_view(file, 5, MPI_INT, tile, "native", NO_INFO));
    MPI_Type_free(&tile);
    writers_compete(file);
    readers_compete(file);
    close_file(&file);
    ordered_calls_follow_each_other();
    the_pointer_needs_no_help();
    return end_io();
}
