// ranks: 2
// only: tcp
// A put completes while its target is outside MPI, also behind 100 MB of messages that the target has yet to receive.
#include "check.h"

enum { MESSAGES = 1000, BYTES = 100000 };

int main(void) {
    static volatile int flag;
    static char data[BYTES + MESSAGES];
    static MPI_Request sends[MESSAGES];
    MPI_Win window;
    begin();
    MPI_Win_create((void *)&flag, sizeof flag, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock_all(0, window);
    // The second round finds the sender resumed.
    for (int round = 1; round <= 2; round++) {
        int done;
        MPI_Barrier(WORLD);
        if (rank == 1) {
            for (int i = 0; i < LENGTH(data); i++) data[i] = (char)i;
            for (int i = 0; i < MESSAGES; i++) MPI_Isend(data + i, BYTES, MPI_BYTE, 0, 0, WORLD, &sends[i]);
            for (int i = 0; i < 300; i++, usleep(1000)) MPI_Testall(MESSAGES, sends, &done, MPI_STATUSES_IGNORE);
            // The target has not taken them all in.
            EXPECT(done, 0);
            MPI_Put(&round, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
            MPI_Win_flush(0, window);
            MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE);
        } else {
            while (flag != round) usleep(1000);
            for (int i = 0; i < MESSAGES; i++) {
                MPI_Recv(data, BYTES, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
                EXPECT(data[0], (char)i), EXPECT(data[BYTES - 1], (char)(i + BYTES - 1));
            }
        }
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    return end();
}
