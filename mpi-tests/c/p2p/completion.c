// ranks: 2
// Every wait and test reports exactly the requests that are done, and passes over null and inactive ones.
#include "p2p.h"

enum { N = 6, NULL_AT = 0, INACTIVE_AT = 2, PERSISTENT_AT = 4 };
static MPI_Request requests[N];
static MPI_Status statuses[N];
static int values[N], indices[N];

// Rank 1 sends whichever tag rank 0 asks for, so rank 0 knows which requests can be done.
static void serve(void) {
    for (int tag;;) {
        MPI_Recv(&tag, 1, MPI_INT, 0, SIGNAL, WORLD, MPI_STATUS_IGNORE);
        if (tag < 0) return;
        MPI_Send(&tag, 1, MPI_INT, 0, tag, WORLD);
    }
}

static void release(int tag) { MPI_Send(&tag, 1, MPI_INT, 1, SIGNAL, WORLD); }

static void post(void) {
    memset(values, 0xff, sizeof values);
    memset(statuses, 0x11, sizeof statuses);
    for (int i = 1; i < N; i += 2) MPI_Irecv(&values[i], 1, MPI_INT, 1, i, WORLD, &requests[i]);
    MPI_Start(&requests[PERSISTENT_AT]);
}

static void expect_done(int index, MPI_Status *status) {
    EXPECT_STATUS(*status, 1, index, 1, MPI_INT);
    EXPECT(values[index], index);
    EXPECT(requests[index] != MPI_REQUEST_NULL, index == PERSISTENT_AT);
}

static const int order[] = {5, 1, PERSISTENT_AT, 3};

static void any_finds_each_request_in_turn(int waits) {
    int index, done;
    post();
    for (int k = 0; k < LENGTH(order); k++) {
        MPI_Testany(N, requests, &index, &done, statuses);
        EXPECT(done, 0);
        EXPECT(index, MPI_UNDEFINED);
        release(order[k]);
        if (waits) MPI_Waitany(N, requests, &index, statuses);
        while (!waits && !done) MPI_Testany(N, requests, &index, &done, statuses);
        EXPECT(index, order[k]);
        expect_done(index, statuses);
    }
}

static void some_pairs_statuses_with_indices(int waits) {
    int count;
    post();
    for (int k = 0; k < LENGTH(order); k += 2) {
        MPI_Testsome(N, requests, &count, indices, statuses);
        EXPECT(count, 0);
        release(order[k]);
        release(order[k + 1]);
        for (int left = 2; left > 0; left -= count) {
            (waits ? MPI_Waitsome : MPI_Testsome)(N, requests, &count, indices, statuses);
            EXPECT_TRUE(count >= waits && count <= left);
            for (int i = 0; i < count; i++) {
                EXPECT_TRUE(indices[i] == order[k] || indices[i] == order[k + 1]);
                expect_done(indices[i], &statuses[i]);
            }
        }
    }
}

static void all_frees_nothing_until_everything_is_done(int waits) {
    int done = 0;
    post();
    for (int k = 0; k < LENGTH(order); k++) {
        MPI_Testall(N, requests, &done, statuses);
        EXPECT(done, 0);
        for (int i = 1; i < N; i++) EXPECT_TRUE(requests[i] != MPI_REQUEST_NULL);
        release(order[k]);
        while (k < LENGTH(order) - 1 && !done) MPI_Request_get_status(requests[order[k]], &done, MPI_STATUS_IGNORE);
    }
    if (waits) EXPECT(MPI_Waitall(N, requests, statuses), MPI_SUCCESS);
    while (!waits && !done) EXPECT(MPI_Testall(N, requests, &done, statuses), MPI_SUCCESS);
    for (int k = 0; k < LENGTH(order); k++) expect_done(order[k], &statuses[order[k]]);
    EXPECT_EMPTY(statuses[NULL_AT]);
    EXPECT_EMPTY(statuses[INACTIVE_AT]);
}

static void nothing_active_returns_at_once(int length, MPI_Request *list) {
    int index = 7, done = 0, count = 7;
    memset(statuses, 0x11, sizeof statuses);
    MPI_Waitany(length, list, &index, statuses);
    EXPECT(index, MPI_UNDEFINED);
    EXPECT_EMPTY(statuses[0]);
    MPI_Testany(length, list, &count, &done, statuses);
    EXPECT(done, 1);
    EXPECT(count, MPI_UNDEFINED);
    EXPECT_EMPTY(statuses[0]);
    for (int waits = 0; waits < 2; waits++) {
        count = 7;
        (waits ? MPI_Waitsome : MPI_Testsome)(length, list, &count, indices, MPI_STATUSES_IGNORE);
        EXPECT(count, MPI_UNDEFINED);
    }
    done = 0;
    MPI_Testall(length, list, &done, MPI_STATUSES_IGNORE);
    EXPECT(done, 1);
    MPI_Waitall(length, list, MPI_STATUSES_IGNORE);
    for (int i = 0; i < length; i++) {
        MPI_Wait(&list[i], statuses);
        EXPECT_EMPTY(statuses[0]);
        done = 0;
        MPI_Test(&list[i], &done, statuses);
        EXPECT(done, 1);
        EXPECT_EMPTY(statuses[0]);
    }
}

// Only calls that return several statuses may write MPI_ERROR.
static void single_completions_leave_the_error_field_alone(void) {
    MPI_Status status = {.MPI_ERROR = 12345};
    release(1);
    MPI_Recv(values, 1, MPI_INT, 1, 1, WORLD, &status);
    release(1);
    MPI_Irecv(values, 1, MPI_INT, 1, 1, WORLD, &requests[1]);
    MPI_Wait(&requests[1], &status);
    EXPECT(status.MPI_ERROR, 12345);
}

int main(void) {
    begin();
    if (rank == 1) {
        serve();
        return end();
    }
    for (int i = 0; i < N; i++) requests[i] = MPI_REQUEST_NULL;
    MPI_Recv_init(&values[INACTIVE_AT], 1, MPI_INT, 1, INACTIVE_AT, WORLD, &requests[INACTIVE_AT]);
    MPI_Recv_init(&values[PERSISTENT_AT], 1, MPI_INT, 1, PERSISTENT_AT, WORLD, &requests[PERSISTENT_AT]);
    nothing_active_returns_at_once(0, NULL);
    for (int waits = 0; waits < 2; waits++) {
        nothing_active_returns_at_once(N, requests);
        any_finds_each_request_in_turn(waits);
        some_pairs_statuses_with_indices(waits);
        all_frees_nothing_until_everything_is_done(waits);
    }
    single_completions_leave_the_error_field_alone();
    MPI_Request_free(&requests[INACTIVE_AT]);
    MPI_Request_free(&requests[PERSISTENT_AT]);
    release(-1);
    return end();
}
