// What the point-to-point tests share.
#include "check.h"

// One size for each way a message can travel, whatever the transport's thresholds.
enum { LARGE = 1200003 };
static const int SIZES[] __attribute__((unused)) = {0, 8, 1000, 20001, 150000, LARGE};

// The tag of `notify` and `await`, which no test uses for data.
enum { SIGNAL = 30000 };

static inline void notify(int peer) { MPI_Send(NULL, 0, MPI_BYTE, peer, SIGNAL, WORLD); }
static inline void await(int peer) { MPI_Recv(NULL, 0, MPI_BYTE, peer, SIGNAL, WORLD, MPI_STATUS_IGNORE); }

// The caller frees the buffer.
static inline unsigned char *filled(size_t bytes, unsigned seed) {
    unsigned char *data = malloc(bytes + 1);
    EXPECT_TRUE(data);
    fill(data, bytes, seed);
    return data;
}

// Receives a message of exactly these bytes, as `fill` writes them.
#define EXPECT_MESSAGE(source, tag, bytes, seed) expect_message(source, tag, bytes, seed, __LINE__)
static inline void expect_message(int source, int tag, int bytes, unsigned seed, int line) {
    MPI_Status status;
    unsigned char *data = calloc(bytes + 1, 1);
    MPI_Recv(data, bytes + 1, MPI_BYTE, source, tag, WORLD, &status);
    expect_status(&status, source, tag, bytes, MPI_BYTE, line);
    expect_filled(data, bytes, seed, line);
    free(data);
}

static inline void send_filled(int destination, int tag, int bytes, unsigned seed) {
    unsigned char *data = filled(bytes, seed);
    MPI_Send(data, bytes, MPI_BYTE, destination, tag, WORLD);
    free(data);
}

// Polls for a while, so that a request that would wrongly complete has the chance to.
#define EXPECT_PENDING(request) expect_pending(&(request), __LINE__)
static inline void expect_pending(MPI_Request *request, int line) {
    for (int poll = 0, done; poll < 200; poll++) {
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
        expect(done, 0, "the request's completion", line);
    }
}

static inline int was_cancelled(MPI_Status *status) {
    int cancelled = -1;
    MPI_Test_cancelled(status, &cancelled);
    return cancelled;
}

// Also spoils the status, so that the next call has to write every field again.
#define EXPECT_EMPTY(status) expect_empty(&(status), __LINE__)
static inline void expect_empty(MPI_Status *status, int line) {
    expect_status(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0, MPI_BYTE, line);
    expect(was_cancelled(status), 0, "cancelled", line);
    memset(status, 0x11, sizeof *status);
}
