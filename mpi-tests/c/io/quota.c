// ranks: 2
// halyard: the texts and the counts after an error are its own
// A disk that fails from some byte on gives each call its class and cause, and a count of what was moved.
#include "disk.h"
#include "no_room.h"

enum { BYTES = 60000, LIMIT = 90001 };

static void writes(int error, int class, int block) {
    EACH_PRIVATE_FORM(form) {
        MPI_File file = scratch();
        disk = (struct disk){.error = error, .limit = LIMIT};
        long count = overfill(file, form, block, BYTES, class, strerror(error));
        if (!is_collective(form)) EXPECT(count, bytes_before(LIMIT, block, BYTES));
        EXPECT_FAULTS();
        close_file(&file);
    }
}

// A bad sector is not the end of the file.
static void reads(int block) {
    static char whole[2 * BYTES], in[BYTES];
    fill(whole, sizeof whole, 1);
    put_contents(WORLD, whole, sizeof whole);
    MPI_File file = open_file(WORLD, NAME, MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE);
    view_in_turn(file, 0, block, MPI_BYTE);
    EACH_PRIVATE_FORM(form) {
        MPI_Status status;
        memset(in, 0, sizeof in);
        disk = (struct disk){.error = EIO, .limit = LIMIT};
        int code = transfer((struct access){file, form, READ, 0, 0, in, BYTES, MPI_BYTE}, &status);
        long count = count_of(&status, MPI_BYTE), readable = bytes_before(LIMIT, block, BYTES);
        if (readable < BYTES) EXPECT_REFUSED(code, MPI_ERR_IO, strerror(EIO));
        EXPECT_TRUE(code == MPI_SUCCESS ? count == BYTES : count <= readable);
        for (long i = 0; i < count; i++) EXPECT(in[i], whole[place_in_turn(i, block)]);
        EXPECT_FAULTS();
    }
    close_file(&file);
}

static MPI_File handled;

static void note(MPI_File *file, int *code, ...) { (void)code, handled = *file; }

// The error of a request goes to its file's handler, and not to that of a communicator, which would end the job.
static void in_a_list_of_requests(void) {
    MPI_Errhandler handler;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_File file = scratch();
    MPI_File_create_errhandler(note, &handler);
    OK(MPI_File_set_errhandler(file, handler));
    MPI_Errhandler_free(&handler);
    disk = (struct disk){.error = EDQUOT, .limit = LIMIT};
    OK(MPI_File_iwrite_at(file, rank, "x", 1, MPI_BYTE, &requests[0]));
    OK(MPI_File_iwrite_at(file, LIMIT, "x", 1, MPI_BYTE, &requests[1]));
    EXPECT_CLASS(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    EXPECT_CLASS(statuses[1].MPI_ERROR, MPI_ERR_QUOTA);
    OK(statuses[0].MPI_ERROR == MPI_ERR_PENDING ? MPI_Wait(&requests[0], NO_STATUS) : statuses[0].MPI_ERROR);
    EXPECT_TRUE(handled == file);
    EXPECT_FAULTS();
    close_file(&file);
}

int main(void) {
    begin_io();
    writes(EDQUOT, MPI_ERR_QUOTA, BYTES);
    writes(EDQUOT, MPI_ERR_QUOTA, 24);
    writes(EROFS, MPI_ERR_READ_ONLY, BYTES);
    writes(EIO, MPI_ERR_IO, 24);
    reads(BYTES);
    reads(24);
    in_a_list_of_requests();
    return end_io();
}
