// ranks: 2
// halyard: the standard has programs close their files before a session ends
// The end of a session waits for the calls on its files whose requests were freed, since their buffers go.
#include "../session/session.h"
#include "disk.h"

enum { MINE = 100 };

int main(void) {
    Library library = open_library("mpi://WORLD", "writer", "MPI_THREAD_SINGLE");
    MPI_Comm_rank(library.comm, &rank), MPI_Comm_size(library.comm, &size);
    MPI_File file = open_file(library.comm, NAME, MPI_MODE_CREATE | MPI_MODE_RDWR);
    int data[MINE], descriptor = open(NAME, O_RDONLY);
    MPI_Request request;
    fill(data, sizeof data, rank);
    disk.delay_us = 200000;
    OK(MPI_File_iwrite_at(file, rank * sizeof data, data, MINE, MPI_INT, &request));
    MPI_Request_free(&request);
    close_library(library);
    EXPECT(faults, 1);
    memset(data, 0, sizeof data);
    EXPECT(syscall(SYS_pread64, descriptor, data, sizeof data, rank * sizeof data), sizeof data);
    EXPECT_FILLED(data, sizeof data, rank);

    library = open_library("mpi://WORLD", "cleaner", "MPI_THREAD_SINGLE");
    MPI_Barrier(library.comm);
    close_library(library);
    if (rank == 0) unlink(NAME), puts("ok");
    return 0;
}
