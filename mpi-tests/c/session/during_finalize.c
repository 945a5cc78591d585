// ranks: 2
// halyard: other MPIs hold a lock throughout MPI_Finalize
// A thread opens a session while the main thread waits in MPI_Finalize for a rank that needs that session.
#include "session.h"

static void *meet(void *is_late) {
    if (is_late) usleep(200000);
    Library library = open_library("mpi://WORLD", "library", "MPI_THREAD_MULTIPLE");
    int sum = 0;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, library.comm);
    EXPECT(sum, 1);
    close_library(library);
    return NULL;
}

int main(void) {
    pthread_t thread;
    begin();
    if (rank == 0) pthread_create(&thread, NULL, meet, &thread);
    else meet(NULL);
    MPI_Finalize();
    if (rank == 0) pthread_join(thread, NULL), puts("ok");
}
