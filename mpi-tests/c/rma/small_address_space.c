// Under `ulimit -v` a small block needs little room, and a neighbour's memory that does not fit is reached all the same.
// ranks: 3
// only: shm nocma
#include "rma.h"

#include <sys/resource.h>

enum { LARGE = 1 << 30 };

static void leave_room(long bytes) {
    struct rlimit limit;
    long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    EXPECT(fscanf(file, "%ld", &pages), 1);
    fclose(file);
    getrlimit(RLIMIT_AS, &limit);
    limit.rlim_cur = pages * sysconf(_SC_PAGESIZE) + bytes;
    EXPECT(setrlimit(RLIMIT_AS, &limit), 0);
}

static void count_on(MPI_Win win, long *own) {
    long one = 1, old;
    *own = 0;
    MPI_Barrier(WORLD);
    for (int target = 0; target < size; target++) {
        MPI_Win_lock(target % 2 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target, 0, win);
        MPI_Fetch_and_op(&one, &old, MPI_LONG, target, 0, MPI_SUM, win);
        MPI_Win_unlock(target, win);
    }
    MPI_Win_fence(0, win);
    EXPECT(*own, size);
    MPI_Win_free(&win);
}

int main(void) {
    MPI_Win win;
    long *own;
    begin();
    MPI_Aint bytes = rank == 2 ? LARGE : sizeof(long);
    if (rank == 1) leave_room(16 << 20);
    MPI_Alloc_mem(bytes, MPI_INFO_NULL, &own);
    if (rank == 1) leave_room(LARGE / 2);
    MPI_Win_create(own, bytes, 1, MPI_INFO_NULL, WORLD, &win);
    count_on(win, own);
    MPI_Free_mem(own);
    MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, &own, &win);
    count_on(win, own);
    return end();
}
