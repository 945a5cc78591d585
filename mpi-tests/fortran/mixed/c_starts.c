// The C part of c_starts.F90.
#include "check.h"
#include "expect_sentinels.h"

void exchange(void);

int main(void) {
    begin();
    exchange();
#ifndef MPI_ABI_VERSION
    // MPICH's own Fortran library assigns to these, so they must lie in writable memory.
    MPI_Fint *volatile *one = (MPI_Fint **)&MPI_F_STATUS_IGNORE, *volatile *many = (MPI_Fint **)&MPI_F_STATUSES_IGNORE;
    *one = *one;
    *many = *many;
#endif
    return end();
}
