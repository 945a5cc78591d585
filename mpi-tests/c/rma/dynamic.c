// A dynamic window follows its attachments, however many there are and whenever they change.
// ranks: 2
// also: nocma
// halyard: other libraries limit attachments, or do not check addresses
#include "rma.h"

enum { REGIONS = 300 };
static long cells[2 * REGIONS];

int main(void) {
    MPI_Win win;
    MPI_Aint mine, theirs, addresses[REGIONS];
    MPI_Datatype scattered;
    long values[REGIONS], pair[2] = {8, 9};
    begin();
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Get_address(cells, &mine);
    MPI_Sendrecv(&mine, 1, MPI_AINT, NEXT, 0, &theirs, 1, MPI_AINT, NEXT, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Win_lock_all(0, win);
    EXPECT_CLASS(MPI_Put(pair, 1, MPI_LONG, NEXT, theirs, 1, MPI_LONG, win), MPI_ERR_RMA_RANGE);
    MPI_Barrier(WORLD);

    // One datatype over every other cell, each a region of its own.
    for (int i = REGIONS - 1; i >= 0; i--) {
        EXPECT(MPI_Win_attach(win, &cells[2 * i], sizeof(long)), MPI_SUCCESS);
        addresses[i] = MPI_Aint_add(theirs, 2 * i * sizeof(long));
        values[i] = i;
    }
    EXPECT_CLASS(MPI_Win_attach(win, (char *)cells + 4, 8), MPI_ERR_RMA_ATTACH);
    EXPECT_CLASS(MPI_Win_detach(win, &cells[1]), MPI_ERR_RMA_ATTACH);
    MPI_Type_create_hindexed_block(REGIONS, 1, addresses, MPI_LONG, &scattered);
    MPI_Type_commit(&scattered);
    MPI_Barrier(WORLD);
    for (int i = 0; i < 2; i++)
        EXPECT(MPI_Accumulate(values, REGIONS, MPI_LONG, NEXT, 0, 1, scattered, MPI_SUM, win), MPI_SUCCESS);
    MPI_Win_flush(NEXT, win);
    MPI_Get(values, REGIONS, MPI_LONG, NEXT, 0, 1, scattered, win);
    MPI_Win_flush(NEXT, win);
    for (int i = 0; i < REGIONS; i++) EXPECT(values[i], 2 * i);
    EXPECT_CLASS(MPI_Put(pair, 2, MPI_LONG, NEXT, theirs, 2, MPI_LONG, win), MPI_ERR_RMA_RANGE);
    MPI_Barrier(WORLD);

    // One run over two regions that touch, of which one has been attached anew.
    MPI_Win_attach(win, &cells[1], sizeof(long));
    MPI_Win_detach(win, &cells[0]);
    MPI_Win_attach(win, &cells[0], sizeof(long));
    MPI_Barrier(WORLD);
    EXPECT(MPI_Put(pair, 2, MPI_LONG, NEXT, theirs, 2, MPI_LONG, win), MPI_SUCCESS);
    EXPECT(MPI_Win_flush(NEXT, win), MPI_SUCCESS);
    MPI_Barrier(WORLD);

    MPI_Win_detach(win, &cells[0]);
    MPI_Barrier(WORLD);
    EXPECT_CLASS(MPI_Put(values, 1, MPI_LONG, NEXT, theirs, 1, MPI_LONG, win), MPI_ERR_RMA_RANGE);
    EXPECT_CLASS(MPI_Put(values, 1, MPI_LONG, rank, mine, 1, MPI_LONG, win), MPI_ERR_RMA_RANGE);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    EXPECT_TRUE(cells[0] == 8 && cells[1] == 9 && cells[2] == 2 && cells[3] == 0);
    MPI_Type_free(&scattered);
    return end();
}
