// ranks: 2 5
// Collectives behind requests overlap with each other, with blocking ones and with messages, restart with
// fresh data, and outlive the communicator, type and operation that they were given.
#include "check.h"

enum { AT_ONCE = 40, N = 3000 };
static int data[AT_ONCE][N];

static void add(void *in, void *inout, int *len, MPI_Datatype *type) {
    int bytes;
    MPI_Type_size(*type, &bytes);
    for (size_t i = 0; i < *len * (bytes / sizeof(int)); i++) ((int *)inout)[i] += ((int *)in)[i];
}

static void load(int slot, int salt) {
    for (int i = 0; i < N; i++) data[slot][i] = salt + slot + i * rank;
}

static void expect_sum(int slot, int salt) {
    for (int i = 0; i < N; i++) EXPECT(data[slot][i], size * (salt + slot) + i * size * (size - 1) / 2);
}

static void many_complete_in_any_order(void) {
    MPI_Request requests[AT_ONCE];
    for (int slot = 0; slot < AT_ONCE; slot++) {
        int one = 1;
        load(slot, 0);
        MPI_Iallreduce(MPI_IN_PLACE, data[slot], N, MPI_INT, MPI_SUM, WORLD, &requests[slot]);
        MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_INT, MPI_SUM, WORLD);
        EXPECT(one, size);
    }
    for (int i = 0; i < AT_ONCE; i++) {
        int slot = rank % 2 ? i : AT_ONCE - 1 - i, done = 0;
        while (!done) MPI_Test(&requests[slot], &done, MPI_STATUS_IGNORE);
        expect_sum(slot, 0);
    }
}

// Rank 0 cannot leave its receive unless it does its part of the reduction in there.
static void a_users_operation_runs_during_another_wait(void) {
    MPI_Comm copy;
    MPI_Datatype triple;
    MPI_Op op;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Type_contiguous(3, MPI_INT, &triple);
    MPI_Type_commit(&triple);
    MPI_Op_create(add, 1, &op);
    load(0, 9);
    if (rank > 0) MPI_Recv(NULL, 0, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Iallreduce(MPI_IN_PLACE, data[0], N / 3, triple, op, copy, &request);
    MPI_Type_free(&triple), MPI_Op_free(&op), MPI_Comm_free(&copy);
    for (int p = 1; rank == 0 && p < size; p++) MPI_Send(NULL, 0, MPI_INT, p, 1, WORLD);
    if (rank == 0) MPI_Recv(NULL, 0, MPI_INT, size - 1, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == size - 1) MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
    expect_sum(0, 9);
}

static void persistent_ones_start_in_any_order(void) {
    MPI_Request requests[3];
    for (int slot = 0; slot < 3; slot++)
        MPI_Allreduce_init(MPI_IN_PLACE, data[slot], N, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[slot]);
    for (int salt = 0; salt < 10; salt++) {
        for (int slot = 0; slot < 3; slot++) load(slot, salt);
        if (salt % 2) MPI_Startall(3, requests);
        else for (int i = 0; i < 3; i++) MPI_Start(&requests[(i + rank) % 3]);
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
        for (int slot = 0; slot < 3; slot++) expect_sum(slot, salt);
    }
    for (int slot = 0; slot < 3; slot++) MPI_Request_free(&requests[slot]);
}

// A rank in a blocking collective must still serve a large message, or its sender never joins it.
static void messages_move_during_a_barrier(void) {
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0) MPI_Irecv(data, sizeof data, MPI_BYTE, 1, 2, WORLD, &request);
    if (rank == 1) fill(data, sizeof data, 4), MPI_Ssend(data, sizeof data, MPI_BYTE, 0, 2, WORLD);
    MPI_Barrier(WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 0) EXPECT_FILLED(data, sizeof data, 4);
}

// The root may run far ahead of a slow rank without overwriting what that has yet to read.
static void a_root_runs_ahead(void) {
    if (rank == size - 1) usleep(20000);
    for (int i = 0; i < 300; i++) {
        int bytes = i % 3 ? 8 : 9000;
        if (rank == 0) fill(data, bytes, i);
        MPI_Bcast(data, bytes, MPI_BYTE, 0, WORLD);
        EXPECT_FILLED(data, bytes, i);
    }
}

// The standard asks for one order on all ranks, but programs rely on this.
static void a_nonblocking_one_starts_on_either_side_of_a_blocking_one(void) {
    for (int round = 0; round < 20; round++) {
        int sum, is_early = rank == round % size;
        MPI_Request request;
        if (!is_early) MPI_Barrier(WORLD);
        MPI_Iallreduce(&round, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
        if (is_early) MPI_Barrier(WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        EXPECT(sum, size * round);
    }
}

int main(void) {
    begin();
    a_nonblocking_one_starts_on_either_side_of_a_blocking_one();
    many_complete_in_any_order();
    a_users_operation_runs_during_another_wait();
    persistent_ones_start_in_any_order();
    messages_move_during_a_barrier();
    a_root_runs_ahead();
    return end();
}
