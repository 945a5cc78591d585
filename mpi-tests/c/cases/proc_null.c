// ranks: 1
// also: nocma
// Every way of receiving from MPI_PROC_NULL completes with source MPI_PROC_NULL, tag MPI_ANY_TAG, count 0 and
// an untouched buffer.
#include "check.h"

static MPI_Status status;
static int value = 5;

static void check(int line) {
    int count;
    MPI_Get_count(&status, MPI_INT, &count);
    expect(status.MPI_SOURCE, MPI_PROC_NULL, "source", line);
    expect(status.MPI_TAG, MPI_ANY_TAG, "tag", line);
    expect(count, 0, "count", line);
    expect(value, 5, "buffer", line);
    memset(&status, 0x11, sizeof status);
}

static void run(void) {
    MPI_Request request;
    MPI_Message message;
    int other = 6;
    memset(&status, 0x11, sizeof status);
    MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 2, WORLD, &status);
    check(__LINE__);
    MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 2, WORLD, &request);
    MPI_Waitall(1, &request, &status);
    check(__LINE__);
    MPI_Sendrecv(&other, 1, MPI_INT, MPI_PROC_NULL, 2, &value, 1, MPI_INT, MPI_PROC_NULL, 2, WORLD, &status);
    check(__LINE__);
    MPI_Probe(MPI_PROC_NULL, 2, WORLD, &status);
    check(__LINE__);
    MPI_Mprobe(MPI_PROC_NULL, 2, WORLD, &message, &status);
    check(__LINE__);
    EXPECT(message == MPI_MESSAGE_NO_PROC, 1);
    MPI_Mrecv(&value, 1, MPI_INT, &message, &status);
    check(__LINE__);
    MPI_Recv_init(&value, 1, MPI_INT, MPI_PROC_NULL, 2, WORLD, &request);
    for (int round = 0; round < 2; round++) {
        MPI_Start(&request);
        MPI_Wait(&request, &status);
        check(__LINE__);
    }
    MPI_Request_free(&request);
}

int main(void) {
    begin();
    EXPECT(size, 1);
    run();
    return end();
}
