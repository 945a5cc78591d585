// ranks: 1,2
// A synchronous send stays pending until a receive matches it, however short it is, and a probe is no match.
#include "p2p.h"

int main(void) {
    begin();
    int receiver = size - 1;
    for (int s = 0; s < LENGTH(SIZES); s++) {
        unsigned char *data = filled(SIZES[s], s);
        MPI_Request persistent;
        MPI_Ssend_init(data, SIZES[s], MPI_BYTE, receiver, s, WORLD, &persistent);
        for (int round = 0; round < 3; round++) {
            MPI_Request request = persistent;
            if (rank == 0 && round == 0) MPI_Issend(data, SIZES[s], MPI_BYTE, receiver, s, WORLD, &request);
            if (rank == 0 && round > 0) MPI_Start(&request);
            if (rank == receiver) MPI_Probe(0, s, WORLD, MPI_STATUS_IGNORE);
            MPI_Barrier(WORLD);
            if (rank == 0) EXPECT_PENDING(request);
            MPI_Barrier(WORLD);
            if (rank == receiver) EXPECT_MESSAGE(0, s, SIZES[s], s);
            if (rank == 0) MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
        MPI_Request_free(&persistent);
        free(data);
    }
    return end();
}
