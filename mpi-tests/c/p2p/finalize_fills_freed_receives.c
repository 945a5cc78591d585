// ranks: 1,2
// halyard: other MPIs may drop a receive that was freed
// also: nocma
// A freed receive has its message when MPI_Finalize returns, though the sender comes last and frees its send.
#include "p2p.h"

enum { N = LENGTH(SIZES) };
static unsigned char in[N][LARGE], out[N][LARGE];

int main(void) {
    MPI_Request request;
    begin();
    for (int s = 0; s < N; s++) fill(out[s], SIZES[s], s);
    for (int s = 0; rank == 0 && s < N; s++) {
        MPI_Irecv(in[s], SIZES[s], MPI_BYTE, size - 1, s, WORLD, &request);
        MPI_Request_free(&request);
    }
    MPI_Barrier(WORLD);
    if (rank == 1) usleep(100000);
    for (int s = N - 1; rank == size - 1 && s >= 0; s--) {
        MPI_Isend(out[s], SIZES[s], MPI_BYTE, 0, s, WORLD, &request);
        MPI_Request_free(&request);
    }
    MPI_Finalize();
    memset(out, 0, sizeof out);
    for (int s = 0; rank == 0 && s < N; s++) EXPECT_FILLED(in[s], SIZES[s], s);
    if (rank == 0) puts("ok");
    return 0;
}
