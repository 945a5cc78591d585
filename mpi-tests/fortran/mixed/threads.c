// The C part of threads.F90.
#include "check.h"

#include <pthread.h>

void reduce_often(const MPI_Fint *comm);

static void *work(void *comm) {
    reduce_often(comm);
    return NULL;
}

void wait_for(MPI_Fint *handle) {
    MPI_Request request = MPI_Request_f2c(*handle);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(void) {
    pthread_t threads[4];
    MPI_Fint comms[LENGTH(threads)];
    begin_threads();
    for (int i = 0; i < LENGTH(threads); i++) {
        MPI_Comm comm;
        MPI_Comm_dup(WORLD, &comm);
        comms[i] = MPI_Comm_c2f(comm);
        pthread_create(&threads[i], NULL, work, &comms[i]);
    }
    for (int i = 0; i < LENGTH(threads); i++) pthread_join(threads[i], NULL);
    return end();
}
