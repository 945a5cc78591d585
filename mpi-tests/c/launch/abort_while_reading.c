// MPI_Abort ends the job with its code while another thread of the rank waits in fgets.
// ranks: 2
// only: shm
// fails: rank 0 aborted the job with code 7
// limit: 30
#include "check.h"
#include <pthread.h>

static void *await_command(void *stream) {
    char line[80];
    return fgets(line, sizeof line, stream);
}

int main(void) {
    int ends[2];
    pthread_t thread;
    begin_threads();
    if (rank == 0) {
        EXPECT(pipe(ends), 0);
        FILE *commands = fdopen(ends[0], "r");
        pthread_create(&thread, NULL, await_command, commands);
        while (ftrylockfile(commands) == 0) funlockfile(commands), usleep(1000);
        MPI_Abort(WORLD, 7);
    }
    return end();
}
