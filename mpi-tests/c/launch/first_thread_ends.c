// A process lives on when its first thread ends, before MPI starts (rank 0) or after (the others). It then ends with
// its last thread, which no thread of the library may outlast.
// ranks: 3
// only: shm
// limit: 30
#include "workout.h"

#include <pthread.h>
#include <semaphore.h>

static pthread_t first;
static sem_t started;
static int ends_early;

static void *work(void *unused) {
    if (ends_early) pthread_join(first, NULL);
    begin();
    sem_post(&started);
    if (!ends_early) pthread_join(first, NULL);
    // Long enough for the others to check that this rank lives.
    if (rank == 1) usleep(500000);
    MPI_Bcast(&(int){0}, 1, MPI_INT, 1, WORLD);
    EXPECT(work_out(), size);
    end();
    return unused;
}

int main(void) {
    pthread_t second;
    first = pthread_self();
    ends_early = atoi(getenv("PMI_RANK")) == 0;
    sem_init(&started, 0, 0);
    pthread_create(&second, NULL, work, NULL);
    if (!ends_early) sem_wait(&started);
    pthread_exit(NULL);
}
