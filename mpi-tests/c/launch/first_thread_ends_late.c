// Ranks whose first thread ends once MPI runs are not taken for lost, and can still be reached.
// ranks: 2
// only: shm
// limit: 30
#include "workout.h"

#include <pthread.h>
#include <semaphore.h>

static pthread_t first;
static sem_t started;

static void *work(void *unused) {
    begin();
    sem_post(&started);
    pthread_join(first, NULL);
    if (rank == 0) usleep(500000), MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    EXPECT(work_out(), size);
    end();
    return unused;
}

int main(void) {
    pthread_t second;
    first = pthread_self();
    sem_init(&started, 0, 0);
    pthread_create(&second, NULL, work, NULL);
    sem_wait(&started);
    pthread_exit(NULL);
}
