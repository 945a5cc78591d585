// ranks: 3
// A probe reports the message that a receive would get, as often as it is asked, with ranks of its own
// communicator. It never sees another communicator's messages or a collective's.
#include "p2p.h"

enum { N = LENGTH(SIZES) };

static void expect_no_message(MPI_Comm comm) {
    int found = 1;
    MPI_Message message;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &found, MPI_STATUS_IGNORE);
    EXPECT(found, 0);
    MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &found, &message, MPI_STATUS_IGNORE);
    EXPECT(found, 0);
}

static void inspect(MPI_Comm reversed) {
    static unsigned char in[LARGE];
    MPI_Status status;
    MPI_Message message;
    MPI_Request request;
    for (int found = 0; !found;) MPI_Iprobe(MPI_ANY_SOURCE, N - 1, reversed, &found, &status);
    EXPECT_STATUS(status, 0, N - 1, LARGE, MPI_BYTE);
    expect_no_message(WORLD);
    for (int s = 0; s < N; s++) {
        for (int again = 0; again < 2; again++) {
            MPI_Probe(again ? 0 : MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, &status);
            EXPECT_STATUS(status, 0, s, SIZES[s], MPI_BYTE);
        }
        if (s % 3) MPI_Mprobe(0, MPI_ANY_TAG, reversed, &message, MPI_STATUS_IGNORE);
        if (s % 3 == 0) MPI_Recv_c(in, SIZES[s], MPI_BYTE, 0, MPI_ANY_TAG, reversed, &status);
        else if (s % 3 == 1) MPI_Mrecv_c(in, SIZES[s], MPI_BYTE, &message, &status);
        else {
            MPI_Imrecv_c(in, SIZES[s], MPI_BYTE, &message, &request);
            EXPECT_TRUE(message == MPI_MESSAGE_NULL);
            MPI_Wait(&request, &status);
        }
        EXPECT_STATUS(status, 0, s, SIZES[s], MPI_BYTE);
        EXPECT_FILLED(in, SIZES[s], s);
    }
    expect_no_message(reversed);
}

static void a_claimed_message_outlives_its_communicator(void) {
    int sent = 42, got = 0;
    MPI_Comm comm;
    MPI_Message message;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Isend(&sent, 1, MPI_INT, (rank + 1) % size, 0, comm, &request);
    MPI_Mprobe(MPI_ANY_SOURCE, 0, comm, &message, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    MPI_Mrecv(&got, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(got, 42);
}

static void the_null_process_always_has_a_message(void) {
    int found = 0;
    MPI_Status status;
    MPI_Message message;
    MPI_Request request;
    MPI_Iprobe(MPI_PROC_NULL, 1, WORLD, &found, &status);
    EXPECT(found, 1);
    EXPECT_STATUS(status, MPI_PROC_NULL, MPI_ANY_TAG, 0, MPI_INT);
    MPI_Improbe(MPI_PROC_NULL, 1, WORLD, &found, &message, MPI_STATUS_IGNORE);
    EXPECT_TRUE(found && message == MPI_MESSAGE_NO_PROC);
    MPI_Imrecv(NULL, 0, MPI_INT, &message, &request);
    EXPECT_TRUE(message == MPI_MESSAGE_NULL && request != MPI_REQUEST_NULL);
    memset(&status, 0x11, sizeof status);
    MPI_Wait(&request, &status);
    EXPECT_STATUS(status, MPI_PROC_NULL, MPI_ANY_TAG, 0, MPI_INT);
}

int main(void) {
    begin();
    MPI_Comm reversed;
    MPI_Request requests[N], broadcast;
    int value = rank;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    if (rank != 0) MPI_Ibcast(&value, 1, MPI_INT, 2, WORLD, &broadcast);
    if (rank == 2) {
        unsigned char *out[N];
        for (int s = 0; s < N; s++) MPI_Isend(out[s] = filled(SIZES[s], s), SIZES[s], MPI_BYTE, 2, s, reversed, &requests[s]);
        MPI_Waitall(N, requests, MPI_STATUSES_IGNORE);
        for (int s = 0; s < N; s++) free(out[s]);
    }
    if (rank == 0) {
        inspect(reversed);
        MPI_Ibcast(&value, 1, MPI_INT, 2, WORLD, &broadcast);
    }
    MPI_Wait(&broadcast, MPI_STATUS_IGNORE);
    EXPECT(value, 2);
    MPI_Comm_free(&reversed);
    a_claimed_message_outlives_its_communicator();
    the_null_process_always_has_a_message();
    return end();
}
