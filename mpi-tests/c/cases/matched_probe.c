// ranks: 2
// also: nocma
// A matched probe hides its message from other receives, and the handle delivers it in any order and then
// becomes MPI_MESSAGE_NULL.
#include "check.h"

enum { N = 4, LARGE = 200000 };
static int data[N][LARGE];

static void run(void) {
    static const int lengths[N] = {LARGE, 0, 9, 3000};
    MPI_Request request[N + 1];
    MPI_Message message[N];
    MPI_Status status;
    int last = rank == 1 ? 77 : -1, count, found;
    if (rank == 1) {
        for (int m = 0; m < N; m++) {
            for (int i = 0; i < lengths[m]; i++) data[m][i] = i * N + m;
            MPI_Isend(data[m], lengths[m], MPI_INT, 0, 8, WORLD, &request[m]);
        }
        MPI_Isend(&last, 1, MPI_INT, 0, 8, WORLD, &request[N]);
        for (int m = 0; m <= N; m++) MPI_Wait(&request[m], MPI_STATUS_IGNORE);
        return;
    }
    for (int m = 0; m < N; m++) {
        if (m % 2) MPI_Mprobe(1, 8, WORLD, &message[m], &status);
        else
            do MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, &message[m], &status);
            while (!found);
        MPI_Get_count(&status, MPI_INT, &count);
        EXPECT(count, lengths[m]);
        EXPECT(status.MPI_SOURCE, 1);
    }
    MPI_Recv(&last, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    EXPECT(last, 77);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, &status);
    EXPECT(found, 0);
    for (int m = N - 1; m >= 0; m--) {
        if (m < 2) MPI_Mrecv(data[m], LARGE, MPI_INT, &message[m], &status);
        else {
            MPI_Imrecv(data[m], LARGE, MPI_INT, &message[m], request);
            MPI_Wait(request, &status);
        }
        EXPECT(message[m] == MPI_MESSAGE_NULL, 1);
        MPI_Get_count(&status, MPI_INT, &count);
        EXPECT(count, lengths[m]);
        EXPECT(status.MPI_SOURCE, 1);
        EXPECT(status.MPI_TAG, 8);
        for (int i = 0; i < count; i++) EXPECT(data[m][i], i * N + m);
    }
}

int main(void) {
    begin();
    EXPECT(size, 2);
    run();
    return end();
}
