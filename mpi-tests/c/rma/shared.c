// The parts of a shared window follow each other, and every rank can load from and store to all.
// ranks: 1 4
#include "rma.h"

// Rank 0 has none, unless it is alone.
static int ints_of(int member) { return size == 1 ? 5 : 3 * member; }

static void share(MPI_Info info, int has_gaps) {
    MPI_Win win;
    MPI_Aint bytes;
    int *mine, *part, *first, unit;
    MPI_Win_allocate_shared(ints_of(rank) * sizeof(int), sizeof(int), info, WORLD, &mine, &win);
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &first);
    EXPECT(bytes, ints_of(1) * sizeof(int));
    if (has_gaps && size > 1) {
        MPI_Win_shared_query(win, 0, &bytes, &unit, &part);
        EXPECT_TRUE(bytes == 0 && part == NULL && (mine == NULL) == (rank == 0));
    }
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    for (int i = 0; i < ints_of(rank); i++) mine[i] = 100 * rank + i;
    MPI_Win_sync(win);
    MPI_Barrier(WORLD);
    MPI_Win_sync(win);
    for (int member = size > 1; member < size; first += ints_of(member++)) {
        int last;
        MPI_Win_shared_query(win, member, &bytes, &unit, &part);
        EXPECT(bytes, ints_of(member) * sizeof(int));
        EXPECT(unit, sizeof(int));
        EXPECT_TRUE(has_gaps || part == first);
        for (int i = 0; i < ints_of(member); i++) EXPECT(part[i], 100 * member + i);
        MPI_Get(&last, 1, MPI_INT, member, ints_of(member) - 1, 1, MPI_INT, win);
        MPI_Win_flush(member, win);
        EXPECT(last, part[ints_of(member) - 1]);
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

static void share_nothing(MPI_Info info) {
    MPI_Win win;
    MPI_Aint bytes;
    int *base, unit;
    MPI_Win_allocate_shared(0, 1, info, WORLD, &base, &win);
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &base);
    EXPECT_TRUE(bytes == 0 && base == NULL);
    MPI_Win_free(&win);
}

int main(void) {
    MPI_Info gaps;
    begin();
    MPI_Info_create(&gaps);
    MPI_Info_set(gaps, "alloc_shared_noncontig", "true");
    share(MPI_INFO_NULL, 0);
    share(gaps, 1);
    share_nothing(MPI_INFO_NULL);
    share_nothing(gaps);
    MPI_Info_free(&gaps);
    return end();
}
