// ranks: 2
// Each bad argument of a point-to-point call raises its own error class, and sends or posts nothing.
#include "p2p.h"

enum { NO_RANK = -77, NO_TAG = -77 };
static int value;
static MPI_Request request;
static MPI_Status status;

// Tries each of the six arguments that all sends and receives begin with.
#define EXPECT_CHECKS(call, ...)                                                                                      \
    do {                                                                                                              \
        EXPECT_CLASS(call(NULL, 1, MPI_INT, 0, 0, WORLD, ##__VA_ARGS__), MPI_ERR_BUFFER);                             \
        EXPECT_CLASS(call(&value, -1, MPI_INT, 0, 0, WORLD, ##__VA_ARGS__), MPI_ERR_COUNT);                           \
        EXPECT_CLASS(call(&value, 1, MPI_DATATYPE_NULL, 0, 0, WORLD, ##__VA_ARGS__), MPI_ERR_TYPE);                   \
        EXPECT_CLASS(call(&value, 1, uncommitted, 0, 0, WORLD, ##__VA_ARGS__), MPI_ERR_TYPE);                         \
        EXPECT_CLASS(call(&value, 1, MPI_INT, size, 0, WORLD, ##__VA_ARGS__), MPI_ERR_RANK);                          \
        EXPECT_CLASS(call(&value, 1, MPI_INT, NO_RANK, 0, WORLD, ##__VA_ARGS__), MPI_ERR_RANK);                       \
        EXPECT_CLASS(call(&value, 1, MPI_INT, 0, NO_TAG, WORLD, ##__VA_ARGS__), MPI_ERR_TAG);                         \
        EXPECT_CLASS(call(&value, 1, MPI_INT, 0, 0, MPI_COMM_NULL, ##__VA_ARGS__), MPI_ERR_COMM);                     \
    } while (0)

#define EXPECT_SEND_CHECKS(call, ...)                                                                                 \
    do {                                                                                                              \
        EXPECT_CHECKS(call, ##__VA_ARGS__);                                                                           \
        EXPECT_CLASS(call(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, ##__VA_ARGS__), MPI_ERR_RANK);                \
        EXPECT_CLASS(call(&value, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, ##__VA_ARGS__), MPI_ERR_TAG);                    \
    } while (0)

static int send_half(void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) {
    int other;
    return MPI_Sendrecv(data, count, type, peer, tag, &other, 1, MPI_INT, 0, 0, comm, &status);
}

static int receive_half(void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) {
    return MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, data, count, type, peer, tag, comm, &status);
}

static void transfers(void) {
    MPI_Datatype uncommitted;
    MPI_Type_contiguous(1, MPI_INT, &uncommitted);
    EXPECT_SEND_CHECKS(MPI_Send);
    EXPECT_SEND_CHECKS(MPI_Send_c);
    EXPECT_SEND_CHECKS(MPI_Ssend);
    EXPECT_SEND_CHECKS(MPI_Bsend);
    EXPECT_SEND_CHECKS(MPI_Rsend);
    EXPECT_SEND_CHECKS(MPI_Isend, &request);
    EXPECT_SEND_CHECKS(MPI_Issend, &request);
    EXPECT_SEND_CHECKS(MPI_Send_init, &request);
    EXPECT_SEND_CHECKS(send_half);
    EXPECT_CHECKS(receive_half);
    EXPECT_CHECKS(MPI_Recv, &status);
    EXPECT_CHECKS(MPI_Irecv, &request);
    EXPECT_CHECKS(MPI_Recv_init, &request);
    EXPECT_CLASS(MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_SELF), MPI_ERR_RANK);
    EXPECT_CLASS(MPI_Isend(&value, 1, MPI_INT, 0, 0, WORLD, NULL), MPI_ERR_ARG);
    EXPECT_CLASS(MPI_Irecv(&value, 1, MPI_INT, 0, 0, WORLD, NULL), MPI_ERR_ARG);
    MPI_Type_free(&uncommitted);
}

static void probes(void) {
    MPI_Message message = MPI_MESSAGE_NULL;
    EXPECT_CLASS(MPI_Probe(size, 0, WORLD, &status), MPI_ERR_RANK);
    EXPECT_CLASS(MPI_Probe(0, NO_TAG, WORLD, &status), MPI_ERR_TAG);
    EXPECT_CLASS(MPI_Iprobe(0, 0, MPI_COMM_NULL, &value, &status), MPI_ERR_COMM);
    EXPECT_CLASS(MPI_Iprobe(0, 0, WORLD, NULL, &status), MPI_ERR_ARG);
    EXPECT_CLASS(MPI_Mprobe(NO_RANK, 0, WORLD, &message, &status), MPI_ERR_RANK);
    message = MPI_MESSAGE_NULL;
    EXPECT_TRUE(MPI_Mrecv(&value, 1, MPI_INT, &message, &status) != MPI_SUCCESS);
}

static void requests(void) {
    MPI_Request null = MPI_REQUEST_NULL;
    EXPECT_CLASS(MPI_Start(&null), MPI_ERR_REQUEST);
    EXPECT_CLASS(MPI_Request_free(&null), MPI_ERR_REQUEST);
    EXPECT_CLASS(MPI_Cancel(&null), MPI_ERR_REQUEST);
    EXPECT_CLASS(MPI_Test(&null, NULL, &status), MPI_ERR_ARG);
    EXPECT_TRUE(MPI_Wait(NULL, &status) != MPI_SUCCESS);
    EXPECT_TRUE(MPI_Waitall(-1, &null, &status) != MPI_SUCCESS);
    EXPECT_TRUE(MPI_Waitall(1, NULL, &status) != MPI_SUCCESS);
    for (int persistent = 0; persistent < 2; persistent++) {
        (persistent ? MPI_Recv_init : MPI_Irecv)(&value, 1, MPI_INT, rank, 1, WORLD, &request);
        if (persistent) MPI_Start(&request);
        EXPECT_CLASS(MPI_Start(&request), MPI_ERR_REQUEST);
        EXPECT_CLASS(MPI_Pready(0, request), MPI_ERR_REQUEST);
        MPI_Send(&persistent, 1, MPI_INT, rank, 1, WORLD);
        EXPECT(MPI_Wait(&request, &status), MPI_SUCCESS);
        EXPECT(value, persistent);
    }
    MPI_Request_free(&request);
}

int main(void) {
    begin();
    return_errors();
    transfers();
    probes();
    requests();
    // The first message that rank 0 sees from each rank, and the first receive it has posted, are these.
    if (rank == 1) send_filled(0, 0, 9, 9);
    if (rank == 0) EXPECT_MESSAGE(1, 0, 9, 9);
    MPI_Barrier(WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &value, &status);
    EXPECT(value, 0);
    return end();
}
