// ranks: 2
// More than 65,536 requests can be open at once, and each completes with its own message, matched in reverse.
#include "p2p.h"

enum { N = 70000, BLOCK = 100 };
static int values[N];
static MPI_Request requests[N];

int main(void) {
    begin();
    for (int synchronous = 0; synchronous < 2; synchronous++) {
        // The first round has its receives waiting, and the second its sends.
        if (rank == synchronous) await(1 - rank);
        for (int i = 0; i < N; i++) {
            int reversed = i / BLOCK * BLOCK + BLOCK - 1 - i % BLOCK;
            values[rank ? reversed : i] = rank ? -1 : i + synchronous;
            if (rank == 1) MPI_Irecv(&values[reversed], 1, MPI_INT, 0, reversed % BLOCK, WORLD, &requests[i]);
            else (synchronous ? MPI_Issend : MPI_Isend)(&values[i], 1, MPI_INT, 1, i % BLOCK, WORLD, &requests[i]);
        }
        if (rank != synchronous) notify(1 - rank);
        MPI_Waitall(N, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < N; i++) EXPECT(values[i], i + synchronous);
    }
    return end();
}
