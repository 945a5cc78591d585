// ranks: 3
// also: nocma
// Receives that mix wildcards with exact envelopes match in posting order and report the true envelope,
// whether the message came first or last.
#include "check.h"

enum { N = 8, LARGE = 50000 };
static int data[N][LARGE];

static void run(void) {
    static const int source[N] = {MPI_ANY_SOURCE, 2, 2, MPI_ANY_SOURCE, 2, MPI_ANY_SOURCE, 2, MPI_ANY_SOURCE};
    static const int tag[N] = {6, 5, MPI_ANY_TAG, MPI_ANY_TAG, 6, 5, 5, MPI_ANY_TAG};
    static const int sent_tag[N] = {5, 5, 6, 6, 5, 6, 5, 9};
    static const int message_for[N] = {2, 0, 1, 3, 5, 4, 6, 7};
    MPI_Request request[N];
    MPI_Status status;
    for (int early = 0; early < 2; early++) {
        if (!early && rank != 0) MPI_Barrier(WORLD);
        if (rank == 2)
            for (int m = 0; m < N; m++) {
                int n = m % 2 ? m : LARGE - m;
                for (int i = 0; i < n; i++) data[m][i] = 100 * early + m;
                MPI_Isend(data[m], n, MPI_INT, 0, sent_tag[m], WORLD, &request[m]);
            }
        if (early) MPI_Barrier(WORLD);
        if (rank == 0) {
            for (int r = 0; r < N; r++) MPI_Irecv(data[r], LARGE, MPI_INT, source[r], tag[r], WORLD, &request[r]);
            if (!early) MPI_Barrier(WORLD);
            for (int k = 0; k < N; k++) {
                int r, count;
                MPI_Waitany(N, request, &r, &status);
                MPI_Get_count(&status, MPI_INT, &count);
                int m = message_for[r];
                EXPECT(status.MPI_SOURCE, 2);
                EXPECT(status.MPI_TAG, sent_tag[m]);
                EXPECT(count, m % 2 ? m : LARGE - m);
                for (int i = 0; i < count; i++) EXPECT(data[r][i], 100 * early + m);
            }
        }
        for (int m = 0; rank == 2 && m < N; m++) MPI_Wait(&request[m], MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
    }
}

int main(void) {
    begin();
    EXPECT(size, 3);
    run();
    return end();
}
