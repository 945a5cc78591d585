// ranks: 2
// halyard: the texts and the counts after an error are its own
// Under `ulimit -f`, a program that ignores SIGXFSZ gets an error and a count, and can still write below the limit.
#include "no_room.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>

enum { BYTES = 60000, LIMIT = 90001 };

int main(void) {
    signal(SIGXFSZ, SIG_IGN);
    EXPECT(setrlimit(RLIMIT_FSIZE, &(struct rlimit){LIMIT, LIMIT}), 0);
    begin_io();
    MPI_File file = scratch();
    int blocks[] = {BYTES, 24};
    for (int i = 0; i < LENGTH(blocks); i++)
        EACH_PRIVATE_FORM(form) {
            OK(MPI_File_set_size(file, 0));
            long count = overfill(file, form, blocks[i], BYTES, MPI_ERR_IO, strerror(EFBIG));
            if (!is_collective(form)) EXPECT(count, bytes_before(LIMIT, blocks[i], BYTES));
        }
    EXPECT_REFUSED(MPI_File_set_size(file, LIMIT + 1), MPI_ERR_IO, strerror(EFBIG));
    EXPECT_REFUSED(MPI_File_preallocate(file, LIMIT + 1), MPI_ERR_IO, strerror(EFBIG));

    OK(MPI_File_set_size(file, 0));
    view_in_turn(file, 0, 1, MPI_BYTE);
    OK(MPI_File_write_all(file, rank ? "bd" : "ac", 2, MPI_BYTE, NO_STATUS));
    settle(file);
    EXPECT_CONTENTS("abcd", 4);
    close_file(&file);
    return end_io();
}
