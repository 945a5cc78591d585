// ranks: 3
// Thousands of nonblocking collectives advance while their ranks wait for something else.
#include "check.h"

enum { COUNT = 3000 };

int main(void) {
    static int sums[COUNT];
    static MPI_Request requests[COUNT];
    begin();
    for (int i = 0; i < COUNT; i++) {
        sums[i] = i;
        MPI_Iallreduce(MPI_IN_PLACE, &sums[i], 1, MPI_INT, MPI_SUM, WORLD, &requests[i]);
    }
    if (rank > 0) MPI_Recv(NULL, 0, MPI_BYTE, rank - 1, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
    if (rank + 1 < size) MPI_Send(NULL, 0, MPI_BYTE, rank + 1, 0, WORLD);
    for (int i = 0; i < COUNT; i++) EXPECT(sums[i], i * size);
    return end();
}
