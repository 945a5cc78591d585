// ranks: 2
// halyard: no standard says what a forked child may call
// A forked child inherits an exit handler that ends MPI. The job does not notice.
#include "../session/session.h"

#include <sys/wait.h>

static Library library;

static void finish(void) {
    close_library(library);
    MPI_Finalize();
}

int main(void) {
    int status = 0, sum;
    begin();
    library = open_library("mpi://WORLD", "library", "MPI_THREAD_SINGLE");
    atexit(finish);
    if (rank == 0 && fork() == 0) exit(0);
    if (rank == 0) wait(&status);
    EXPECT(status, 0);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, library.comm);
    EXPECT(sum, 1);
    if (rank == 0) puts("ok");
}
