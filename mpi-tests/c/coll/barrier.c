// ranks: 2 3 7
// Nobody leaves a barrier before the last rank has come, within a group or between two, even after a sleep.
#include "coll.h"
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void wait_for(int late) {
    if (rank == late) usleep(turn % 2 ? 300 : 12000);
    double came = now();
    IN_FORM(MPI_Barrier, MPI_Ibarrier, MPI_Barrier_init, comm);
    double left = now();
    MPI_Bcast(&came, 1, MPI_DOUBLE, late, WORLD);
    // Between two groups, a rank need not wait for its own.
    if (!is_inter || side != (late >= 1)) EXPECT_TRUE(left >= came);
}

int main(void) {
    begin();
    const int late[] = {0, size - 1, size / 2};
    use(WORLD);
    in_every_form(wait_for, late, LENGTH(late));
    use_two_groups(1);
    in_every_form(wait_for, late, LENGTH(late));
    MPI_Comm_free(&comm);
    return end();
}
