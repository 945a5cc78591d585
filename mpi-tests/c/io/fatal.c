// ranks: 2
// halyard: the text is its own
// fails: rank 1: MPI_File_write_at
// fails: results.dat
// A file that inherits MPI_ERRORS_ARE_FATAL ends the job at its first error, which names the call and the file.
#define NAME "results.dat"
#include "io.h"

int main(void) {
    begin_io();
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    put_contents(WORLD, "data", 4);
    MPI_File file = open_file(WORLD, NAME, MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE);
    if (rank == 1) MPI_File_write_at(file, 0, "x", 1, MPI_BYTE, NO_STATUS);
    close_file(&file);
    return end_io();
}
