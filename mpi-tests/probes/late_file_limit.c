// Makes its first windows after it has banned all files.
#include "workout.h"

#include <sys/resource.h>

int main(void) {
    static char plain[WORKOUT_BYTES + 1];
    char *allocated;
    begin();
    EXPECT(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}), 0);
    reach_absent_targets(plain);
    MPI_Alloc_mem(WORKOUT_BYTES + 1, MPI_INFO_NULL, &allocated);
    reach_absent_targets(allocated);
    MPI_Free_mem(allocated);
    return end();
}
