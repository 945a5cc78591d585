// For the tests in which the process's first thread ends, and a second one runs `work`.
#include "workout.h"

#include <pthread.h>
#include <semaphore.h>

static pthread_t first;
// `work` posts this once MPI runs.
static sem_t started;

static _Noreturn void hand_over_to(void *(*work)(void *), int waits_for_mpi) {
    pthread_t second;
    first = pthread_self();
    sem_init(&started, 0, 0);
    pthread_create(&second, NULL, work, NULL);
    if (waits_for_mpi) sem_wait(&started);
    pthread_exit(NULL);
}
