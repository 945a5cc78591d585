// A plug-in that starts and ends MPI for a host that knows nothing of it.
#include "../../c/check.h"

int work(void) {
    begin();
    MPI_Barrier(WORLD);
    MPI_Finalize();
    return rank;
}
