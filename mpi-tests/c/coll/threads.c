// ranks: 2 3
// Threads run collectives at once, each on its own communicator, and one that blocks does not stop the others.
#include "check.h"
#include <pthread.h>

enum { THREADS = 3, ROUNDS = 60, N = 3000 };
static MPI_Comm comms[THREADS + 1];

static void add(void *in, void *inout, int *len, MPI_Datatype *type) {
    (void)type;
    for (int i = 0; i < *len; i++) ((int *)inout)[i] += ((int *)in)[i];
}

static void *work(void *argument) {
    int thread = (int)(intptr_t)argument, data[N];
    MPI_Op op;
    MPI_Op_create(add, 1, &op);
    for (int round = 0; round < ROUNDS; round++) {
        int n = round % 2 ? N : 1;
        MPI_Op chosen = round % 5 ? MPI_SUM : op;
        MPI_Request request = MPI_REQUEST_NULL;
        for (int i = 0; i < n; i++) data[i] = thread + round + i * rank;
        if (round % 3) MPI_Allreduce(MPI_IN_PLACE, data, n, MPI_INT, chosen, comms[thread]);
        else MPI_Iallreduce(MPI_IN_PLACE, data, n, MPI_INT, chosen, comms[thread], &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int i = 0; i < n; i++) EXPECT(data[i], size * (thread + round) + i * size * (size - 1) / 2);
    }
    MPI_Op_free(&op);
    return NULL;
}

int main(void) {
    begin_threads();
    pthread_t threads[THREADS];
    for (int i = 0; i <= THREADS; i++) MPI_Comm_dup(WORLD, &comms[i]);
    for (int i = 0; i < 20; i++) MPI_Barrier(comms[THREADS]);
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, (void *)(intptr_t)i);
    if (rank == 0) MPI_Barrier(comms[THREADS]);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    if (rank != 0) MPI_Barrier(comms[THREADS]);
    for (int i = 0; i <= THREADS; i++) MPI_Comm_free(&comms[i]);
    return end();
}
