// ranks: 2
// Under MPI_THREAD_MULTIPLE, threads duplicate separate communicators at once and each keeps its own message
// order on a shared one.
#include "check.h"
#include <pthread.h>

enum { THREADS = 3, MESSAGES = 24, LARGE = 20000 };
static MPI_Comm parent[THREADS];
static int out[THREADS][MESSAGES][LARGE], in[THREADS][LARGE];

static void *work(void *argument) {
    int t = (int)((MPI_Comm *)argument - parent), peer = 1 - rank, count;
    MPI_Request request[MESSAGES];
    MPI_Status status;
    for (int round = 0; round < 2; round++) {
        MPI_Comm comm;
        int sum = 10 * t + rank;
        MPI_Comm_dup(parent[t], &comm);
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
        EXPECT(sum, 20 * t + 1);
        MPI_Comm_free(&comm);
    }
    for (int m = 0; m < MESSAGES; m++) {
        int n = m % 8 ? m : LARGE;
        for (int i = 0; i < n; i++) out[t][m][i] = 1000 * t + 2 * m + rank;
        MPI_Isend(out[t][m], n, MPI_INT, peer, t, WORLD, &request[m]);
    }
    for (int m = 0; m < MESSAGES; m++) {
        MPI_Recv(in[t], LARGE, MPI_INT, MPI_ANY_SOURCE, t, WORLD, &status);
        MPI_Get_count(&status, MPI_INT, &count);
        EXPECT(count, m % 8 ? m : LARGE);
        for (int i = 0; i < count; i++) EXPECT(in[t][i], 1000 * t + 2 * m + peer);
    }
    for (int m = 0; m < MESSAGES; m++) MPI_Wait(&request[m], MPI_STATUS_IGNORE);
    return NULL;
}

int main(void) {
    pthread_t thread[THREADS];
    begin_threads();
    EXPECT(size, 2);
    for (int t = 0; t < THREADS; t++) MPI_Comm_dup(WORLD, &parent[t]);
    for (int t = 0; t < THREADS; t++) EXPECT(pthread_create(&thread[t], NULL, work, &parent[t]), 0);
    for (int t = 0; t < THREADS; t++) pthread_join(thread[t], NULL);
    for (int t = 0; t < THREADS; t++) MPI_Comm_free(&parent[t]);
    return end();
}
