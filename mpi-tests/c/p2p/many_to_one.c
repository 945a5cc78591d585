// ranks: 40
// One rank takes mixed traffic from more peers than have a fast path to it. Each peer's order holds as the
// busiest peers change, and the answers reach all of them.
#include "p2p.h"

enum { PHASES = 3, BUSY = 300, QUIET = 6, MAX = 100000 };

static int messages_of(int peer, int phase) { return peer % PHASES == phase ? BUSY : QUIET; }
static int bytes_of(int message) { return message % 100 == 3 ? MAX : message % 10 == 5 ? 3000 : message % 50; }

static void collect(int phase) {
    static unsigned char in[MAX];
    int next[size], total = 0;
    memset(next, 0, sizeof next);
    for (int peer = 1; peer < size; peer++) total += messages_of(peer, phase);
    while (total-- > 0) {
        MPI_Status status;
        MPI_Recv(in, MAX, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        int peer = status.MPI_SOURCE, message = next[peer]++;
        EXPECT_STATUS(status, peer, message, bytes_of(message), MPI_BYTE);
        EXPECT_FILLED(in, bytes_of(message), peer + message);
    }
    for (int peer = 1; peer < size; peer++) send_filled(peer, 0, bytes_of(peer), peer + phase);
}

int main(void) {
    begin();
    for (int phase = 0; phase < PHASES; phase++) {
        if (rank == 0) {
            collect(phase);
            continue;
        }
        for (int m = 0; m < messages_of(rank, phase); m++) send_filled(0, m, bytes_of(m), rank + m);
        EXPECT_MESSAGE(0, 0, bytes_of(rank), rank + phase);
    }
    return end();
}
