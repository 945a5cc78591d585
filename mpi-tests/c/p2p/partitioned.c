// ranks: 1,3
// Partitioned transfers deliver partitions marked ready in any order and by any thread, when the two sides divide
// the buffer differently, in round after round. They match in the order of initialisation, and only each other.
#include "p2p.h"
#include <pthread.h>

enum { PARTS = 6, MAX = 240000 };
static unsigned char out[2][MAX], in[2][MAX];
static int to, from;

static void *mark_odd_partitions(void *request) {
    for (int part = 1; part < PARTS; part += 2) MPI_Pready(part, *(MPI_Request *)request);
    return NULL;
}

static void mark_ready(MPI_Request request, int round) {
    int list[PARTS] = {4, 0, 2, 5, 1, 3};
    pthread_t thread;
    if (round == 0) MPI_Pready_range(0, PARTS - 1, request);
    if (round == 1) MPI_Pready_list(PARTS, list, request);
    for (int part = PARTS - 1; round == 2 && part >= 0; part--) MPI_Pready(part, request);
    if (round < 3) return;
    EXPECT(pthread_create(&thread, NULL, mark_odd_partitions, &request), 0);
    MPI_Pready_list(3, list, request);
    pthread_join(thread, NULL);
}

static void transfer(int bytes, int receive_parts) {
    MPI_Request requests[4];
    MPI_Status statuses[4];
    int each = bytes / receive_parts, arrived;
    for (int i = 0; i < 2; i++) {
        MPI_Precv_init(in[i], receive_parts, each, MPI_BYTE, from, 7, WORLD, MPI_INFO_NULL, &requests[i]);
        MPI_Psend_init(out[i], PARTS, bytes / PARTS, MPI_BYTE, to, 7, WORLD, MPI_INFO_NULL, &requests[2 + i]);
    }
    MPI_Parrived(requests[0], 0, &arrived);
    EXPECT(arrived, 1);
    for (int round = 0; round < 4; round++) {
        int plain = round, seed = 2 * round * size;
        MPI_Startall(4, requests);
        MPI_Sendrecv_replace(&plain, 1, MPI_INT, to, 7, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
        EXPECT(plain, round);
        if (bytes > 0) {
            MPI_Parrived(requests[0], receive_parts - 1, &arrived);
            EXPECT(arrived, 0);
            EXPECT_PENDING(requests[2]);
        }
        MPI_Barrier(WORLD);
        for (int i = 1; i >= 0; i--) {
            fill(out[i], bytes, seed + 2 * rank + i);
            mark_ready(requests[2 + i], round);
        }
        for (int part = 0; part < receive_parts; part++) {
            do MPI_Parrived(requests[0], part, &arrived);
            while (!arrived);
            EXPECT_FILLED(in[0], (part + 1) * each, seed + 2 * from);
        }
        MPI_Waitall(4, requests, statuses);
        EXPECT_STATUS(statuses[1], from, 7, bytes, MPI_BYTE);
        EXPECT_FILLED(in[1], bytes, seed + 2 * from + 1);
    }
    for (int i = 0; i < 4; i++) MPI_Request_free(&requests[i]);
}

static void empty_partitions_arrive_only_after_they_are_ready(void) {
    int arrived;
    MPI_Request requests[2];
    MPI_Psend_init_c(NULL, 2, 0, MPI_INT, rank, 1, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init_c(NULL, 2, 0, MPI_INT, rank, 1, WORLD, MPI_INFO_NULL, &requests[1]);
    for (int round = 0; round < 2; round++) {
        MPI_Startall(2, requests);
        MPI_Pready(0, requests[0]);
        MPI_Parrived(requests[1], 1, &arrived);
        EXPECT(arrived, 0);
        MPI_Pready(1, requests[0]);
        while (!arrived) MPI_Parrived(requests[1], 1, &arrived);
        for (int i = 0; i < 2; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    }
    for (int i = 0; i < 2; i++) MPI_Request_free(&requests[i]);
}

int main(void) {
    begin_threads();
    empty_partitions_arrive_only_after_they_are_ready();
    to = (rank + 1) % size;
    from = (rank + size - 1) % size;
    transfer(0, PARTS);
    transfer(24, PARTS);
    transfer(24, 4);
    transfer(MAX, 1);
    transfer(MAX, 12);
    return end();
}
