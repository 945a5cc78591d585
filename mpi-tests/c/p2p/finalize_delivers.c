// ranks: 2
// also: nocma
// Sends that were freed or buffered still arrive when their sender goes straight to MPI_Finalize, even as the
// first traffic between the two ranks.
#include "p2p.h"

enum { N = LENGTH(SIZES), SMALL = 3000 };
static unsigned char out[N][LARGE], space[N * (LARGE + MPI_BSEND_OVERHEAD)];
static int numbers[SMALL];

int main(void) {
    begin();
    MPI_Request request;
    if (rank == 1) {
        MPI_Buffer_attach(space, sizeof space);
        for (int s = 0; s < N; s++) {
            fill(out[s], SIZES[s], s);
            MPI_Bsend(out[s], SIZES[s], MPI_BYTE, 0, s, WORLD);
            MPI_Isend(out[s], SIZES[s], MPI_BYTE, 0, s, WORLD, &request);
            MPI_Request_free(&request);
            MPI_Ssend_init(out[s], SIZES[s], MPI_BYTE, 0, s, WORLD, &request);
            MPI_Start(&request);
            MPI_Request_free(&request);
        }
        for (int i = 0; i < SMALL; i++) {
            numbers[i] = i;
            MPI_Isend(&numbers[i], 1, MPI_INT, 0, N, WORLD, &request);
            MPI_Request_free(&request);
        }
    } else {
        usleep(200000);
        for (int i = 0; i < 3 * N; i++) EXPECT_MESSAGE(1, i / 3, SIZES[i / 3], i / 3);
        for (int i = 0, got; i < SMALL; i++) {
            MPI_Recv(&got, 1, MPI_INT, 1, N, WORLD, MPI_STATUS_IGNORE);
            EXPECT(got, i);
        }
        puts("ok");
    }
    MPI_Finalize();
    return 0;
}
