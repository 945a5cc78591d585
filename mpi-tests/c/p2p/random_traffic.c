// ranks: 1,2,5
// also: nocma
// Between each pair, messages of mixed sizes and modes never overtake each other, while all pairs talk at once
// on two communicators and receives are posted early, late and with wildcards.
#include "p2p.h"

enum { ROUNDS = 6, MESSAGES = 24, MAX = 300000 };

// Both sides derive a message's size and contents from where it stands in the traffic.
static unsigned seed_of(int round, int source, int destination, int message) {
    return ((round * size + source) * size + destination) * MESSAGES + message;
}

static int bytes_of(unsigned seed) {
    static const int limits[] = {1, 40, 40, 200, 3000, 12000, 70000, MAX};
    return (filler(1, seed) << 16 | filler(2, seed) << 8 | filler(3, seed)) % limits[filler(0, seed) % 8];
}

int main(void) {
    begin();
    MPI_Comm comms[2] = {WORLD};
    MPI_Comm_dup(WORLD, &comms[1]);
    int count = size * MESSAGES;
    unsigned char *out[count], *in[count];
    MPI_Request sends[count], receives[count];
    MPI_Status statuses[count];
    for (int round = 0; round < ROUNDS; round++) {
        for (int phase = 0; phase < 2; phase++) {
            int sending = phase == round % 2;
            for (int i = 0; i < count; i++) {
                int peer = i % size, message = i / size, tag = message % 3;
                MPI_Comm comm = comms[message / 5 % 2];
                if (sending) {
                    unsigned seed = seed_of(round, rank, peer, message);
                    out[i] = filled(bytes_of(seed), seed);
                    (filler(4, seed) % 4 ? MPI_Isend : MPI_Issend)(out[i], bytes_of(seed), MPI_BYTE, peer, tag, comm,
                                                                   &sends[i]);
                } else {
                    in[i] = malloc(MAX);
                    MPI_Irecv(in[i], MAX, MPI_BYTE, peer, i % 7 < 4 ? MPI_ANY_TAG : tag, comm, &receives[i]);
                }
            }
            if (phase == 0 && round % 3) MPI_Barrier(WORLD);
        }
        MPI_Waitall(count, receives, statuses);
        MPI_Waitall(count, sends, MPI_STATUSES_IGNORE);
        for (int i = 0; i < count; i++) {
            unsigned seed = seed_of(round, i % size, rank, i / size);
            EXPECT_STATUS(statuses[i], i % size, i / size % 3, bytes_of(seed), MPI_BYTE);
            EXPECT_FILLED(in[i], bytes_of(seed), seed);
            free(in[i]);
            free(out[i]);
        }
    }
    MPI_Comm_free(&comms[1]);
    return end();
}
