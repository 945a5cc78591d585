// ranks: 1,2
// also: nocma
// Every way of finishing a receive reports truncation, on the receive's own communicator. The sender completes,
// nothing is written past the buffer, and a persistent receive can be started again.
#include "p2p.h"

enum { RECV, MRECV, SENDRECV, WAIT, TEST, WAITANY, TESTANY, WAITALL, TESTALL, WAITSOME, TESTSOME, WAYS };
static unsigned char in[LARGE];
static MPI_Comm comm;

static int complete(int way, MPI_Request *request, MPI_Status *status) {
    int done = 0, index, code = MPI_SUCCESS;
    if (way == WAIT) code = MPI_Wait(request, status);
    if (way == WAITANY) code = MPI_Waitany(1, request, &index, status);
    if (way == WAITALL) code = MPI_Waitall(1, request, status);
    if (way == WAITSOME) code = MPI_Waitsome(1, request, &done, &index, status);
    while (way == TEST && !done) code = MPI_Test(request, &done, status);
    while (way == TESTANY && !done) code = MPI_Testany(1, request, &index, &done, status);
    while (way == TESTALL && !done) code = MPI_Testall(1, request, &done, status);
    while (way == TESTSOME && !done) code = MPI_Testsome(1, request, &done, &index, status);
    if (way < WAITALL || code == MPI_SUCCESS) return code;
    EXPECT_CLASS(code, MPI_ERR_IN_STATUS);
    return status->MPI_ERROR;
}

static int receive(int way, int room, MPI_Request persistent, MPI_Status *status) {
    MPI_Request request = persistent;
    MPI_Message message;
    switch (way) {
    case RECV: return MPI_Recv(in, room, MPI_BYTE, 0, 4, comm, status);
    case SENDRECV: return MPI_Sendrecv(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, in, room, MPI_BYTE, 0, 4, comm, status);
    case MRECV: MPI_Mprobe(0, 4, comm, &message, status); return MPI_Mrecv(in, room, MPI_BYTE, &message, status);
    }
    if (persistent == MPI_REQUEST_NULL) MPI_Irecv(in, room, MPI_BYTE, 0, 4, comm, &request);
    else MPI_Start(&request);
    int code = complete(way, &request, status);
    EXPECT_TRUE(request == persistent);
    return code;
}

static void transfer(int way, int bytes, int room, MPI_Request persistent) {
    static unsigned char out[LARGE];
    MPI_Request send = MPI_REQUEST_NULL;
    MPI_Status status;
    if (rank == 0) {
        fill(out, bytes, way);
        (way % 2 ? MPI_Isend : MPI_Issend)(out, bytes, MPI_BYTE, size - 1, 4, comm, &send);
    }
    if (rank == size - 1) {
        int beyond = bytes > room ? bytes - room : 0;
        fill(in + room, beyond, 99);
        EXPECT_CLASS(receive(way, room, persistent, &status), beyond ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
        EXPECT(status.MPI_SOURCE, 0);
        EXPECT(status.MPI_TAG, 4);
        EXPECT_FILLED(in + room, beyond, 99);
        if (!beyond) EXPECT_FILLED(in, bytes, way);
    }
    EXPECT(MPI_Wait(&send, MPI_STATUS_IGNORE), MPI_SUCCESS);
}

static void one_failure_among_several_is_marked_in_its_own_status(void) {
    int out[2] = {5, 6}, got[3][2], me = rank;
    MPI_Request requests[6];
    MPI_Status statuses[3];
    for (int i = 0; i < 3; i++) MPI_Irecv(got[i], i == 1 ? 1 : 2, MPI_INT, me, 10 + i, comm, &requests[i]);
    for (int i = 0; i < 3; i++) MPI_Isend(out, 2, MPI_INT, me, 10 + i, comm, &requests[3 + i]);
    MPI_Waitall(3, requests + 3, MPI_STATUSES_IGNORE);
    memset(statuses, 0x11, sizeof statuses);
    EXPECT_CLASS(MPI_Waitall(3, requests, statuses), MPI_ERR_IN_STATUS);
    EXPECT_CLASS(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE);
    for (int i = 0; i < 3; i += 2) {
        if (statuses[i].MPI_ERROR == MPI_ERR_PENDING) statuses[i].MPI_ERROR = MPI_Wait(&requests[i], &statuses[i]);
        EXPECT(statuses[i].MPI_ERROR, MPI_SUCCESS);
        EXPECT(got[i][1], 6);
    }
}

int main(void) {
    begin();
    // MPI_COMM_WORLD and MPI_COMM_SELF keep their fatal handlers.
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int s = 1; s < LENGTH(SIZES); s++)
        for (int way = 0; way < WAYS; way++) {
            int bytes = SIZES[s], rooms[] = {0, 3, bytes / 2, bytes - 1}, room = rooms[(way + s) % 4];
            MPI_Request persistent;
            transfer(way, bytes, room, MPI_REQUEST_NULL);
            MPI_Recv_init(in, room, MPI_BYTE, 0, 4, comm, &persistent);
            transfer(way, bytes, room, persistent);
            transfer(way, room, room, persistent);
            MPI_Request_free(&persistent);
        }
    one_failure_among_several_is_marked_in_its_own_status();
    MPI_Comm_free(&comm);
    return end();
}
