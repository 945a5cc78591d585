// ranks: 2
// also: nocma
// Every size around every likely threshold arrives whole at odd addresses and writes no byte beside its buffer,
// whether the receive or the message came first, and when both sides send at once.
#include "p2p.h"

enum { MAX = (4 << 20) + 256, GUARD = 64 };
enum { POSTED, UNEXPECTED, BOTH_WAYS, ORDERS };
static unsigned char out[MAX + GUARD], in[MAX + 3 * GUARD];

static void transfer(int bytes, int order) {
    static unsigned seed;
    seed += 2;
    int peer = 1 - rank, sends = order == BOTH_WAYS || rank == bytes % 2, receives = order == BOTH_WAYS || !sends;
    unsigned char *from = out + seed * 7 / 2 % GUARD, *to = in + GUARD + seed * 11 / 2 % 61;
    MPI_Request send = MPI_REQUEST_NULL, receive;
    MPI_Status status;
    if (sends) {
        fill(from, bytes, seed + rank);
        if (order == POSTED) await(peer);
        MPI_Isend(from, bytes, MPI_BYTE, peer, 1, WORLD, &send);
    }
    if (receives) {
        fill(to - GUARD, GUARD, 0);
        fill(to + bytes, GUARD, 1);
        if (order == UNEXPECTED) MPI_Probe(peer, 1, WORLD, &status);
        MPI_Irecv(to, bytes + bytes % 3 * 20, MPI_BYTE, peer, 1, WORLD, &receive);
        if (order == POSTED) notify(peer);
        MPI_Wait(&receive, &status);
        EXPECT_STATUS(status, peer, 1, bytes, MPI_BYTE);
        EXPECT_FILLED(to, bytes, seed + peer);
        EXPECT_FILLED(to - GUARD, GUARD, 0);
        EXPECT_FILLED(to + bytes, GUARD, 1);
    }
    MPI_Wait(&send, MPI_STATUS_IGNORE);
}

static void transfer_range(int first, int last, int step) {
    for (int bytes = first; bytes <= last; bytes += step)
        for (int order = 0; order < ORDERS; order++) transfer(bytes, order);
}

int main(void) {
    begin();
    transfer_range(0, 300, 1);
    // A threshold is often a power of two less a header, which is a multiple of 4 bytes.
    for (int power = 512; power <= 64 << 10; power *= 2) {
        transfer_range(power - 80, power, 4);
        transfer_range(power - 79, power + 1, 4);
        transfer_range(power * 3 / 2 - 1, power * 3 / 2 + 1, 1);
    }
    for (int power = 128 << 10; power <= 1 << 20; power *= 2) transfer_range(power - 1, power + 1, 1);
    transfer_range((4 << 20) + 77, (4 << 20) + 77, 1);
    return end();
}
