// ranks: 9
// only: shm tcp
// mpiexec: -bind-to none
// Oversubscribed ranks move to emptier cores, but only within their affinity masks, which stay as they were set.
#include "check.h"

#include <sched.h>

static void wait_a_while_within(const cpu_set_t *mask) {
    EXPECT(sched_setaffinity(0, sizeof *mask, mask), 0);
    double start = MPI_Wtime();
    for (int goes_on = 1; goes_on;) {
        cpu_set_t now;
        goes_on = MPI_Wtime() - start < 0.1;
        MPI_Allreduce(MPI_IN_PLACE, &goes_on, 1, MPI_INT, MPI_LOR, WORLD);
        EXPECT(sched_getaffinity(0, sizeof now, &now), 0);
        EXPECT_TRUE(CPU_EQUAL(&now, mask) && CPU_ISSET(sched_getcpu(), mask));
    }
}

int main(void) {
    cpu_set_t all, one;
    begin();
    EXPECT(sched_getaffinity(0, sizeof all, &all), 0);
    int first = 0, last = CPU_SETSIZE - 1;
    while (!CPU_ISSET(first, &all)) first++;
    while (!CPU_ISSET(last, &all)) last--;
    CPU_ZERO(&one);
    CPU_SET(rank == 0 ? last : first, &one);
    wait_a_while_within(&one);
    wait_a_while_within(&all);
    return end();
}
