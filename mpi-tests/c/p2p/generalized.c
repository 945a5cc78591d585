// ranks: 1
// A generalized request calls back when and as the standard says, and its callbacks may call MPI.
#include "p2p.h"
#include <pthread.h>

typedef struct {
    MPI_Request request;
    int queries, frees, cancels, was_complete, query_code;
} State;

static int query(void *extra, MPI_Status *status) {
    State *state = extra;
    int found;
    state->queries++;
    EXPECT(state->frees, 0);
    MPI_Iprobe(0, 0, WORLD, &found, MPI_STATUS_IGNORE);
    status->MPI_SOURCE = 3;
    status->MPI_TAG = 4;
    MPI_Status_set_elements(status, MPI_INT, 5);
    MPI_Status_set_cancelled(status, state->cancels > 0);
    return state->query_code;
}

static int release(void *extra) {
    ((State *)extra)->frees++;
    return MPI_SUCCESS;
}

static int cancel(void *extra, int complete) {
    State *state = extra;
    state->cancels++;
    state->was_complete = complete;
    return complete ? MPI_SUCCESS : MPI_Grequest_complete(state->request);
}

static MPI_Request start(State *state) {
    *state = (State){.query_code = MPI_SUCCESS};
    MPI_Grequest_start(query, release, cancel, state, &state->request);
    return state->request;
}

static void *complete_later(void *extra) {
    usleep(100000);
    MPI_Grequest_complete(((State *)extra)->request);
    return NULL;
}

static void status_comes_from_the_query(void) {
    State state;
    MPI_Status status;
    int done;
    MPI_Request request = start(&state);
    EXPECT_PENDING(request);
    MPI_Grequest_complete(request);
    EXPECT(state.queries, 0);
    MPI_Request_get_status(request, &done, &status);
    EXPECT_TRUE(done && state.queries == 1 && state.frees == 0);
    MPI_Wait(&request, &status);
    EXPECT_TRUE(request == MPI_REQUEST_NULL && state.queries == 2 && state.frees == 1);
    EXPECT_STATUS(status, 3, 4, 5, MPI_INT);
    EXPECT(was_cancelled(&status), 0);
}

static void another_thread_wakes_a_waiter(void) {
    State state;
    pthread_t thread;
    int index;
    MPI_Request requests[2] = {MPI_REQUEST_NULL, start(&state)};
    MPI_Irecv(NULL, 0, MPI_INT, 0, 1, WORLD, &requests[0]);
    EXPECT(pthread_create(&thread, NULL, complete_later, &state), 0);
    MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    pthread_join(thread, NULL);
    EXPECT_TRUE(index == 1 && state.queries == 1 && state.frees == 1);
    MPI_Send(NULL, 0, MPI_INT, 0, 1, WORLD);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
}

static void cancel_is_told_whether_the_request_is_complete(int complete) {
    State state;
    MPI_Status status;
    MPI_Request request = start(&state);
    if (complete) MPI_Grequest_complete(request);
    MPI_Cancel(&request);
    EXPECT_TRUE(state.cancels == 1 && !!state.was_complete == complete);
    MPI_Waitall(1, &request, &status);
    EXPECT(was_cancelled(&status), 1);
}

static void freeing_waits_for_completion(int complete_first) {
    State state;
    MPI_Request request = start(&state);
    if (complete_first) MPI_Grequest_complete(request);
    MPI_Request_free(&request);
    EXPECT(state.frees, complete_first);
    if (!complete_first) MPI_Grequest_complete(state.request);
    EXPECT_TRUE(state.frees == 1 && state.queries == 0);
}

static void a_callbacks_error_is_the_calls_error(void) {
    State state;
    MPI_Request request = start(&state);
    state.query_code = MPI_ERR_OTHER;
    MPI_Grequest_complete(request);
    return_errors();
    EXPECT_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_OTHER);
    EXPECT(state.frees, 1);
}

int main(void) {
    begin_threads();
    status_comes_from_the_query();
    another_thread_wakes_a_waiter();
    for (int complete = 0; complete < 2; complete++) {
        cancel_is_told_whether_the_request_is_complete(complete);
        freeing_waits_for_completion(complete);
    }
    a_callbacks_error_is_the_calls_error();
    return end();
}
