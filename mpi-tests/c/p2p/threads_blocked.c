// ranks: 1,2
// Threads blocked in every kind of call stop no other thread, and each wakes when its turn comes, also when what
// wakes it is a thread of its own process.
#include "p2p.h"
#include <pthread.h>

enum { RECEIVE, PROBE, MATCHED_PROBE, SYNCHRONOUS_SEND, LARGE_SEND, WAIT_ANY, CANCELLED, WAYS };
static int peer;
static MPI_Request to_cancel;

static void *block(void *argument) {
    int way = (int)(intptr_t)argument, index;
    MPI_Request request = to_cancel;
    MPI_Message message;
    MPI_Status status;
    switch (way) {
    case PROBE: MPI_Probe(peer, way, WORLD, &status); // falls through
    case RECEIVE: EXPECT_MESSAGE(peer, way, 0, 0); break;
    case MATCHED_PROBE:
        MPI_Mprobe(peer, way, WORLD, &message, &status);
        MPI_Mrecv(NULL, 0, MPI_BYTE, &message, &status);
        break;
    case SYNCHRONOUS_SEND: MPI_Ssend(NULL, 0, MPI_BYTE, peer, way, WORLD); break;
    case LARGE_SEND: send_filled(peer, way, LARGE, way); break;
    case WAIT_ANY:
        MPI_Irecv(NULL, 0, MPI_BYTE, peer, way, WORLD, &request);
        MPI_Waitany(1, &request, &index, &status);
        break;
    case CANCELLED:
        MPI_Wait(&request, &status);
        EXPECT(was_cancelled(&status), 1);
    }
    return NULL;
}

static void unblock(int way) {
    if (way == CANCELLED) MPI_Cancel(&to_cancel);
    else if (way == SYNCHRONOUS_SEND || way == LARGE_SEND) EXPECT_MESSAGE(peer, way, way == LARGE_SEND ? LARGE : 0, way);
    else send_filled(peer, way, 0, 0);
}

int main(void) {
    pthread_t threads[WAYS];
    begin_threads();
    peer = size - 1 - rank;
    for (int round = 0; round < 2; round++) {
        MPI_Irecv(NULL, 0, MPI_BYTE, peer, CANCELLED, WORLD, &to_cancel);
        for (int way = 0; way < WAYS; way++) EXPECT(pthread_create(&threads[way], NULL, block, (void *)(intptr_t)way), 0);
        usleep(100000);
        for (int i = 0; i < 20; i++) {
            int value = i + rank;
            MPI_Sendrecv_replace(&value, 1, MPI_INT, peer, WAYS, peer, WAYS, WORLD, MPI_STATUS_IGNORE);
            EXPECT(value, i + peer);
        }
        for (int i = 0; i < WAYS; i++) {
            int way = round ? WAYS - 1 - i : i;
            usleep(10000);
            unblock(way);
            pthread_join(threads[way], NULL);
        }
    }
    return end();
}
