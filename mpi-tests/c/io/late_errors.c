// ranks: 3
// halyard: other MPIs tell only the rank that met the error, or none
// An error that one rank first meets in fsync, close or ftruncate reaches every rank, with the file and the cause.
#include "disk.h"

#define EXPECT_FAILS(call, class, error) \
    do { \
        int code = call; \
        EXPECT_REFUSED(code, class, strerror(error)); \
        EXPECT_REFUSED(code, class, NAME); \
        EXPECT_FAULTS(); \
    } while (0)

static void fails_at(int culprit, int error, int class) {
    MPI_File file = open_file(WORLD, NAME, MPI_MODE_CREATE | MPI_MODE_WRONLY);
    OK(MPI_File_write_at(file, rank, "x", 1, MPI_BYTE, NO_STATUS));
    if (rank == culprit) disk.sync_error = error;
    EXPECT_FAILS(MPI_File_sync(file), class, error);
    disk.resize_error = error;
    EXPECT_FAILS(MPI_File_set_size(file, 100), class, error);

    OK(MPI_File_write_at(file, rank, "y", 1, MPI_BYTE, NO_STATUS));
    if (rank == culprit) disk.close_error = error;
    EXPECT_FAILS(MPI_File_close(&file), class, error);
    EXPECT_TRUE(file == MPI_FILE_NULL);
    EXPECT_CONTENTS("yyy", 3);
    delete_file(NAME);
}

// Nobody waits for the write, so only a sync or the close can tell of its error.
static void lose_a_write(MPI_File file, int frees_when_done) {
    MPI_Request request;
    if (rank != 1) return;
    disk = (struct disk){.error = ENOSPC, .delay_us = 20000};
    OK(MPI_File_iwrite(file, "x", 1, MPI_BYTE, &request));
    while (frees_when_done && !faults) usleep(1000);
    if (frees_when_done) usleep(3 * disk.delay_us);
    OK(MPI_Request_free(&request));
}

static void freed_requests_fail(int is_atomic) {
    MPI_File file = open_file(WORLD, NAME, MPI_MODE_CREATE | MPI_MODE_WRONLY);
    OK(MPI_File_set_atomicity(file, is_atomic));
    lose_a_write(file, 1);
    EXPECT_FAILS(MPI_File_sync(file), MPI_ERR_NO_SPACE, ENOSPC);
    OK(MPI_File_sync(file));
    lose_a_write(file, 0);
    EXPECT_FAILS(MPI_File_close(&file), MPI_ERR_NO_SPACE, ENOSPC);
    delete_file(NAME);
}

int main(void) {
    begin_io();
    fails_at(0, EIO, MPI_ERR_IO);
    fails_at(1, EDQUOT, MPI_ERR_QUOTA);
    fails_at(2, ENOSPC, MPI_ERR_NO_SPACE);
    freed_requests_fail(0);
    freed_requests_fail(1);
    return end_io();
}
