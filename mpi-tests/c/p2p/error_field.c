// ranks: 2
// halyard: MPICH does so only in MPI_Waitall
// A call that returns several statuses sets MPI_ERROR in each, also when all goes well.
#include "check.h"

enum { WAITALL, TESTALL, WAITSOME, TESTSOME, COUNT = 3 };

int main(void) {
    begin();
    for (int call = WAITALL; call <= TESTSOME; call++) {
        int in, indices[COUNT];
        MPI_Request requests[COUNT];
        MPI_Irecv(&in, 1, MPI_INT, 1 - rank, 0, WORLD, &requests[0]);
        MPI_Isend(&rank, 1, MPI_INT, 1 - rank, 0, WORLD, &requests[1]);
        MPI_Ibarrier(WORLD, &requests[2]);
        for (int left = COUNT; left > 0;) {
            MPI_Status statuses[COUNT];
            int done = COUNT, flag = 1;
            for (int i = 0; i < COUNT; i++) statuses[i].MPI_ERROR = 777;
            if (call == WAITALL) MPI_Waitall(COUNT, requests, statuses);
            if (call == TESTALL) MPI_Testall(COUNT, requests, &flag, statuses);
            if (call == WAITSOME) MPI_Waitsome(COUNT, requests, &done, indices, statuses);
            if (call == TESTSOME) MPI_Testsome(COUNT, requests, &done, indices, statuses);
            for (int i = 0; flag && i < done; i++, left--) EXPECT(statuses[i].MPI_ERROR, MPI_SUCCESS);
        }
    }
    return end();
}
