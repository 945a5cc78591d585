// ranks: 2
// MPI_Request_get_status and its any, all and some forms drive progress and report without freeing.
#include "p2p.h"

enum { N = 4 };

static void nothing_active(MPI_Request *requests) {
    int done = 0, index = 7, count = 7, indices[N];
    MPI_Status statuses[N];
    memset(statuses, 0x11, sizeof statuses);
    for (int i = 0; i < N; i++) {
        MPI_Request_get_status(requests[i], &done, statuses);
        EXPECT(done, 1);
        EXPECT_EMPTY(statuses[0]);
    }
    done = 0;
    MPI_Request_get_status_any(N, requests, &index, &done, statuses);
    EXPECT(done, 1);
    EXPECT(index, MPI_UNDEFINED);
    done = 0;
    MPI_Request_get_status_all(N, requests, &done, statuses);
    EXPECT(done, 1);
    for (int i = 0; i < N; i++) EXPECT_EMPTY(statuses[i]);
    MPI_Request_get_status_some(N, requests, &count, indices, statuses);
    EXPECT(count, MPI_UNDEFINED);
}

static void inspect(void) {
    static unsigned char in[N][LARGE];
    int done, index, count, indices[N];
    MPI_Request requests[N] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Status statuses[N];
    MPI_Recv_init(in[3], LARGE, MPI_BYTE, 1, 3, WORLD, &requests[3]);
    nothing_active(requests);
    MPI_Start(&requests[3]);
    for (int i = 1; i < 3; i++) MPI_Irecv(in[i], LARGE, MPI_BYTE, 1, i, WORLD, &requests[i]);
    MPI_Request_get_status_any(N, requests, &index, &done, statuses);
    EXPECT(done, 0);
    EXPECT(index, MPI_UNDEFINED);
    MPI_Request_get_status_some(N, requests, &count, indices, statuses);
    EXPECT(count, 0);

    notify(1);
    while (!done) MPI_Request_get_status_any(N, requests, &index, &done, statuses);
    EXPECT(index, 3);
    EXPECT_STATUS(statuses[0], 1, 3, LARGE, MPI_BYTE);
    EXPECT_FILLED(in[3], LARGE, 3);

    notify(1);
    while (count < 2) MPI_Request_get_status_some(N, requests, &count, indices, statuses);
    EXPECT(count, 2);
    EXPECT(indices[0] * indices[1], 2 * 3);
    for (int i = 0; i < 2; i++) EXPECT_STATUS(statuses[i], 1, indices[i], LARGE, MPI_BYTE);
    MPI_Request_get_status_all(N, requests, &done, MPI_STATUSES_IGNORE);
    EXPECT(done, 0);

    notify(1);
    while (!done) MPI_Request_get_status_all(N, requests, &done, statuses);
    for (int i = 1; i < N; i++) {
        EXPECT_STATUS(statuses[i], 1, i, LARGE, MPI_BYTE);
        EXPECT_FILLED(in[i], LARGE, i);
        MPI_Request_get_status(requests[i], &done, statuses);
        EXPECT(done, 1);
        EXPECT_STATUS(statuses[0], 1, i, LARGE, MPI_BYTE);
        MPI_Wait(&requests[i], statuses);
        EXPECT_STATUS(statuses[0], 1, i, LARGE, MPI_BYTE);
    }
    nothing_active(requests);
    MPI_Request_free(&requests[3]);
}

int main(void) {
    begin();
    if (rank == 0) inspect();
    for (int tag = 3; rank == 1 && tag > 0; tag--) {
        await(0);
        send_filled(0, tag, LARGE, tag);
    }
    return end();
}
