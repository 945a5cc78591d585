// ranks: 2
// Either a cancellation succeeds or the operation does, never both and never neither.
#include "p2p.h"

// Deep enough for an indexed queue as well as a scanned one.
static void cancelled_receives_give_their_place_to_the_next(int depth) {
    int got[depth], peer = 1 - rank;
    MPI_Request requests[depth];
    MPI_Status statuses[depth];
    for (int i = 0; i < depth; i++) {
        got[i] = -1;
        MPI_Irecv(&got[i], 1, MPI_INT, i & 4 ? MPI_ANY_SOURCE : peer, i & 2 ? MPI_ANY_TAG : 5, WORLD, &requests[i]);
    }
    for (int i = 0; i < depth; i += 3) MPI_Cancel(&requests[i]);
    MPI_Barrier(WORLD);
    for (int i = 0; i < depth; i++)
        if (i % 3) MPI_Send(&i, 1, MPI_INT, peer, 5, WORLD);
    MPI_Waitall(depth, requests, statuses);
    for (int i = 0; i < depth; i++) {
        EXPECT(was_cancelled(&statuses[i]), i % 3 == 0);
        EXPECT(got[i], i % 3 ? i : -1);
        EXPECT_TRUE(requests[i] == MPI_REQUEST_NULL);
    }
    MPI_Barrier(WORLD);
}

static void a_cancelled_persistent_receive_starts_again(void) {
    int got = -1;
    MPI_Request request;
    MPI_Status status;
    MPI_Recv_init(&got, 1, MPI_INT, 1 - rank, 6, WORLD, &request);
    for (int round = 0; round < 4; round++) {
        MPI_Start(&request);
        if (round % 2) MPI_Send(&round, 1, MPI_INT, 1 - rank, 6, WORLD);
        else MPI_Cancel(&request);
        for (int done = 0; !done;) MPI_Test(&request, &done, &status);
        EXPECT(was_cancelled(&status), round % 2 == 0);
        EXPECT(got, round % 2 ? round : round - 1);
        MPI_Barrier(WORLD);
    }
    MPI_Request_free(&request);
}

static void a_receive_that_races_its_message_loses_nothing(int bytes, int round) {
    static unsigned char in[LARGE];
    MPI_Request request;
    MPI_Status status;
    if (rank == 0) {
        await(1);
        send_filled(1, 7, bytes, round);
        return;
    }
    MPI_Irecv(in, bytes, MPI_BYTE, 0, 7, WORLD, &request);
    notify(0);
    for (int poll = 0, done; poll < round * round * 10; poll++) MPI_Request_get_status(request, &done, &status);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    if (was_cancelled(&status)) EXPECT_MESSAGE(0, 7, bytes, round);
    else EXPECT_FILLED(in, bytes, round);
}

// An MPI need not be able to cancel a send, but must say truthfully whether it did.
static void a_send_arrives_unless_it_says_it_was_cancelled(int bytes) {
    static unsigned char data[LARGE];
    int cancelled;
    MPI_Request request;
    MPI_Status status;
    if (rank == 0) {
        fill(data, bytes, 8);
        MPI_Isend(data, bytes, MPI_BYTE, 1, 8, WORLD, &request);
        MPI_Cancel(&request);
        MPI_Wait(&request, &status);
        cancelled = was_cancelled(&status);
        MPI_Send(&cancelled, 1, MPI_INT, 1, 9, WORLD);
    } else {
        MPI_Irecv(data, bytes, MPI_BYTE, 0, 8, WORLD, &request);
        MPI_Recv(&cancelled, 1, MPI_INT, 0, 9, WORLD, MPI_STATUS_IGNORE);
        if (cancelled) MPI_Cancel(&request);
        MPI_Wait(&request, &status);
        EXPECT(was_cancelled(&status), cancelled);
        if (!cancelled) EXPECT_FILLED(data, bytes, 8);
    }
    MPI_Barrier(WORLD);
}

static void the_next_test_knows_the_fate_of_a_cancelled_send_to_oneself(void) {
    int is_done;
    MPI_Request request;
    MPI_Status status;
    MPI_Issend(NULL, 0, MPI_BYTE, 0, 3, MPI_COMM_SELF, &request);
    MPI_Probe(0, 3, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Cancel(&request);
    MPI_Request_get_status(request, &is_done, &status);
    if (!is_done || !was_cancelled(&status)) MPI_Recv(NULL, 0, MPI_BYTE, 0, 3, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(void) {
    begin();
    the_next_test_knows_the_fate_of_a_cancelled_send_to_oneself();
    cancelled_receives_give_their_place_to_the_next(4);
    cancelled_receives_give_their_place_to_the_next(200);
    a_cancelled_persistent_receive_starts_again();
    for (int s = 0; s < LENGTH(SIZES); s++) {
        for (int round = 0; round < 6; round++) a_receive_that_races_its_message_loses_nothing(SIZES[s], round);
        a_send_arrives_unless_it_says_it_was_cancelled(SIZES[s]);
    }
    return end();
}
