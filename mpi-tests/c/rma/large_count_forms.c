// ranks: 2
// not: openmpi, which has no large-count calls
// The large-count forms of the one-sided calls do what the plain ones do.
#include "rma.h"

enum { CELLS = 4 };

static void access_and_free(MPI_Win win, long *base) {
    const long one = 1, ten = 10;
    long got[CELLS];
    MPI_Request request;
    memset(base, 0, sizeof got);
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, NEXT, 0, win);
    MPI_Put_c(&ten, 1, MPI_LONG, NEXT, 0, 1, MPI_LONG, win);
    MPI_Rput_c(&one, 1, MPI_LONG, NEXT, 1, 1, MPI_LONG, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Accumulate_c(&ten, 1, MPI_LONG, NEXT, 2, 1, MPI_LONG, MPI_SUM, win);
    MPI_Raccumulate_c(&one, 1, MPI_LONG, NEXT, 2, 1, MPI_LONG, MPI_SUM, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Accumulate_c(&ten, 0, MPI_BYTE, NEXT, 2, 0, MPI_BYTE, MPI_SUM, win); // Nothing needs no suitable type.
    MPI_Win_flush(NEXT, win);
    MPI_Get_c(&got[0], 1, MPI_LONG, NEXT, 0, 1, MPI_LONG, win);
    MPI_Rget_c(&got[1], 1, MPI_LONG, NEXT, 1, 1, MPI_LONG, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Get_accumulate_c(&one, 1, MPI_LONG, &got[2], 1, MPI_LONG, NEXT, 2, 1, MPI_LONG, MPI_SUM, win);
    MPI_Rget_accumulate_c(&one, 1, MPI_LONG, &got[3], 1, MPI_LONG, NEXT, 2, 1, MPI_LONG, MPI_SUM, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_unlock(NEXT, win);
    EXPECT_TRUE(got[0] == 10 && got[1] == 1 && got[2] == 11 && got[3] == 12);
    MPI_Win_free(&win);
}

int main(void) {
    long memory[CELLS], *base, *found;
    MPI_Aint bytes, unit;
    MPI_Win win;
    begin();
    MPI_Win_create_c(memory, sizeof memory, sizeof(long), MPI_INFO_NULL, WORLD, &win);
    access_and_free(win, memory);
    MPI_Win_allocate_c(sizeof memory, sizeof(long), MPI_INFO_NULL, WORLD, &base, &win);
    access_and_free(win, base);
    MPI_Win_allocate_shared_c(sizeof memory, sizeof(long), MPI_INFO_NULL, WORLD, &base, &win);
    MPI_Win_shared_query_c(win, rank, &bytes, &unit, &found);
    EXPECT_TRUE(found == base && bytes == sizeof memory && unit == sizeof(long));
    access_and_free(win, base);
    return end();
}
