// ranks: 2
// Prints how often a rank wakes while it waits 2 s in MPI_Finalize.
#include "../c/check.h"

#include <sys/resource.h>

int main(void) {
    struct rusage before, after;
    begin();
    MPI_Barrier(WORLD);
    if (rank == 1) sleep(2);
    getrusage(RUSAGE_SELF, &before);
    MPI_Finalize();
    getrusage(RUSAGE_SELF, &after);
    if (rank == 0) printf("wakeups %ld\nok\n", after.ru_nvcsw - before.ru_nvcsw);
}
