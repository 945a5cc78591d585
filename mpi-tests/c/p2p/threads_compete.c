// ranks: 2
// Threads that compete for the same messages with matched probes and receives get each exactly once.
#include "p2p.h"
#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 4, EACH = 150, MAX = 80000 };
static atomic_int times_seen[THREADS * EACH];

static int bytes_of(int tag) { return tag % 25 ? tag : MAX - tag; }

static void *work(void *argument) {
    int thread = (int)(intptr_t)argument;
    unsigned char *in = malloc(MAX);
    for (int i = 0; i < EACH; i++) {
        int tag = thread * EACH + i;
        unsigned char *out = filled(bytes_of(tag), tag);
        MPI_Request request;
        MPI_Message message;
        MPI_Status status;
        MPI_Isend(out, bytes_of(tag), MPI_BYTE, 1 - rank, tag, WORLD, &request);
        if (thread % 2) MPI_Recv(in, MAX, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        else {
            MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, &status);
            MPI_Mrecv(in, bytes_of(status.MPI_TAG), MPI_BYTE, &message, &status);
        }
        EXPECT_STATUS(status, 1 - rank, status.MPI_TAG, bytes_of(status.MPI_TAG), MPI_BYTE);
        EXPECT_FILLED(in, bytes_of(status.MPI_TAG), status.MPI_TAG);
        times_seen[status.MPI_TAG]++;
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        free(out);
    }
    free(in);
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    begin_threads();
    for (int t = 0; t < THREADS; t++) EXPECT(pthread_create(&threads[t], NULL, work, (void *)(intptr_t)t), 0);
    for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
    for (int tag = 0; tag < THREADS * EACH; tag++) EXPECT(times_seen[tag], 1);
    return end();
}
