// ranks: 2
// also: nocma
// A posted transfer finishes while one of its ranks is in some other MPI call, whichever call that is.
#include "p2p.h"

enum { BARRIER, RECEIVE, PROBE, POLL_PROBE, POLL_TEST, WAYS };

// Returns only after the peer has finished its side of the transfer.
static void be_elsewhere(int way, int peer) {
    MPI_Request request;
    int done = 0;
    if (way == BARRIER) {
        MPI_Barrier(WORLD);
        return;
    }
    if (way == PROBE) MPI_Probe(peer, SIGNAL, WORLD, MPI_STATUS_IGNORE);
    while (way == POLL_PROBE && !done) MPI_Iprobe(peer, SIGNAL, WORLD, &done, MPI_STATUS_IGNORE);
    if (way == POLL_TEST) MPI_Irecv(NULL, 0, MPI_BYTE, peer, SIGNAL, WORLD, &request);
    else await(peer);
    while (way == POLL_TEST && !done) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

int main(void) {
    static unsigned char data[LARGE];
    begin();
    for (int way = 0; way < WAYS; way++)
        for (int absent = 0; absent < 2; absent++) {
            MPI_Request request;
            int seed = 2 * way + absent;
            if (rank == 0) fill(data, LARGE, seed);
            if (rank == 0) MPI_Issend(data, LARGE, MPI_BYTE, 1, 0, WORLD, &request);
            else MPI_Irecv(data, LARGE, MPI_BYTE, 0, 0, WORLD, &request);
            // Long enough for the other rank to have gone to sleep.
            if (rank != absent) usleep(30000);
            if (rank == absent) be_elsewhere(way, 1 - rank);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            if (rank != absent) way == BARRIER ? (void)MPI_Barrier(WORLD) : notify(absent);
            EXPECT_FILLED(data, LARGE, seed);
        }
    return end();
}
