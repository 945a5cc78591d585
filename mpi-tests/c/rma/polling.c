// Ranks that poll a window in a loop starve neither a writer nor their own messages.
// ranks: 4
#include "rma.h"

enum { BYTES = 1 << 20 };

int main(void) {
    static char message[BYTES];
    begin();
    EACH_KIND(kind) {
        struct window w = open_window(kind, sizeof(long));
        MPI_Request request = MPI_REQUEST_NULL;
        long flag = rank == 3;
        if (rank == 1) MPI_Irecv(message, BYTES, MPI_BYTE, 3, 0, WORLD, &request);
        if (rank == 3) MPI_Ssend(message, BYTES, MPI_BYTE, 1, 0, WORLD);
        do {
            MPI_Win_lock(rank >= 2 ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 0, 0, w.win);
            if (rank == 3) MPI_Put(&flag, 1, MPI_LONG, 0, w.start[0], 1, MPI_LONG, w.win);
            else MPI_Get(&flag, 1, MPI_LONG, 0, w.start[0], 1, MPI_LONG, w.win);
            MPI_Win_unlock(0, w.win);
        } while (!flag);
        EXPECT(flag, 1);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        close_window(&w);
    }
    return end();
}
