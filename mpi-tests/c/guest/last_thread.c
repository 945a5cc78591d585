// ranks: 2
// A process exits when the last of the program's threads ends, whatever threads the library has started.
#include "../check.h"

#include <pthread.h>

static void *finish_late(void *unused) {
    usleep(300000);
    if (rank == 0) puts("ok");
    return unused;
}

int main(void) {
    static int cell;
    pthread_t thread;
    MPI_Win window;
    begin();
    MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_free(&window);
    MPI_Finalize();
    pthread_create(&thread, NULL, finish_late, NULL);
    pthread_exit(NULL);
}
