// ranks: 1,3
// also: nocma
// Persistent requests read their buffers afresh at each start, match in the order of MPI_Start, keep their
// wildcards, and outlive the communicator and type they were made with.
#include "p2p.h"

enum { N = LENGTH(SIZES), ROUNDS = 4 };
static unsigned char out[N][LARGE], in[N][LARGE];

static void ring(void) {
    int to = (rank + 1) % size, from = (rank + size - 1) % size;
    MPI_Comm comm;
    MPI_Request requests[2 * N];
    MPI_Status statuses[2 * N];
    MPI_Comm_dup(WORLD, &comm);
    for (int s = 0; s < N; s++) {
        MPI_Datatype whole;
        MPI_Type_contiguous(SIZES[s], MPI_BYTE, &whole);
        MPI_Type_commit(&whole);
        MPI_Recv_init(in[s], 1, whole, MPI_ANY_SOURCE, s, comm, &requests[s]);
        MPI_Send_init(out[s], 1, whole, to, s, comm, &requests[N + s]);
        MPI_Type_free(&whole);
    }
    MPI_Comm_free(&comm);
    for (int round = 0; round < ROUNDS; round++) {
        for (int s = 0; s < N; s++) fill(out[s], SIZES[s], (round * N + s) * size + rank);
        MPI_Startall(2 * N, requests);
        MPI_Waitall(2 * N, requests, statuses);
        for (int s = 0; s < N; s++) {
            EXPECT_STATUS(statuses[s], from, s, SIZES[s], MPI_BYTE);
            EXPECT_FILLED(in[s], SIZES[s], (round * N + s) * size + from);
        }
    }
    for (int i = 0; i < 2 * N; i++) {
        MPI_Request_free(&requests[i]);
        EXPECT_TRUE(requests[i] == MPI_REQUEST_NULL);
    }
}

static void wildcards_are_not_narrowed_by_a_match(void) {
    MPI_Request request, send;
    MPI_Status status;
    MPI_Recv_init(in[0], LARGE, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    for (int s = N - 1; s >= 0; s--) {
        int from = (rank + size - s % size) % size;
        fill(out[0], SIZES[s], s);
        MPI_Start(&request);
        MPI_Isend(out[0], SIZES[s], MPI_BYTE, (rank + s) % size, s, WORLD, &send);
        MPI_Wait(&request, &status);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        EXPECT_STATUS(status, from, s, SIZES[s], MPI_BYTE);
        EXPECT_FILLED(in[0], SIZES[s], s);
        MPI_Barrier(WORLD);
    }
    MPI_Request_free(&request);
}

static void order_of_starting_is_order_of_matching(void) {
    int sent[2] = {10, 11}, got[2];
    MPI_Request requests[4];
    for (int i = 0; i < 2; i++) {
        MPI_Recv_init(&got[i], 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[i]);
        MPI_Send_init(&sent[i], 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[2 + i]);
    }
    for (int first = 0; first < 2; first++) {
        int order[] = {first, 1 - first, 2, 3};
        for (int i = 0; i < 4; i++) MPI_Start(&requests[order[i]]);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        EXPECT(got[first], 10);
        EXPECT(got[1 - first], 11);
    }
    for (int i = 0; i < 4; i++) MPI_Request_free(&requests[i]);
}

int main(void) {
    begin();
    MPI_Startall(0, NULL);
    ring();
    wildcards_are_not_narrowed_by_a_match();
    order_of_starting_is_order_of_matching();
    return end();
}
