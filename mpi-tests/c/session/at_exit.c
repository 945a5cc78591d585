// ranks: 2
// halyard: not every MPI starts again after MPI_Finalize
// An exit handler that is older than MPI_Init, and a destructor, each open a session after MPI_Finalize.
#include "session.h"

static void meet(void) {
    Library library = open_library("mpi://WORLD", "library", "MPI_THREAD_SINGLE");
    int sum = 0;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, library.comm);
    EXPECT(sum, 1);
    close_library(library);
}

__attribute__((destructor)) static void meet_last(void) {
    meet();
    if (rank == 0) puts("ok");
}

int main(void) {
    atexit(meet);
    begin();
    return MPI_Finalize();
}
