// What the tests of dynamic processes share. A test spawns its own program.
#include "check.h"

#define SELF MPI_COMM_SELF
#define NO_INFO MPI_INFO_NULL

static inline MPI_Comm parents(void) {
    MPI_Comm comm;
    MPI_Comm_get_parent(&comm);
    return comm;
}

static inline MPI_Info info_with(const char *key, const char *value) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

// Sends a small and a large message between every pair across the intercommunicator, and reduces across it.
static inline void talk_across(MPI_Comm inter, int remote_size) {
    enum { LARGE = 200000 };
    int me, others, is_inter, sum = -1;
    MPI_Comm_test_inter(inter, &is_inter);
    MPI_Comm_rank(inter, &me);
    MPI_Comm_remote_size(inter, &others);
    EXPECT_TRUE(is_inter);
    EXPECT(others, remote_size);

    char *sent = malloc(LARGE), *got = malloc(LARGE);
    MPI_Request *sends = malloc(others * sizeof *sends);
    fill(sent, LARGE, me);
    for (int bytes = 8; bytes <= LARGE; bytes += LARGE - 8) {
        for (int to = 0; to < others; to++) MPI_Isend(sent, bytes, MPI_BYTE, to, bytes % 100, inter, &sends[to]);
        for (int count = 0; count < others; count++) {
            MPI_Status status;
            MPI_Recv(got, bytes, MPI_BYTE, MPI_ANY_SOURCE, bytes % 100, inter, &status);
            EXPECT_FILLED(got, bytes, status.MPI_SOURCE);
        }
        MPI_Waitall(others, sends, MPI_STATUSES_IGNORE);
    }
    MPI_Allreduce(&me, &sum, 1, MPI_INT, MPI_SUM, inter);
    EXPECT(sum, others * (others - 1) / 2);
    free(sent), free(got), free(sends);
}

// Checks that every pair in the intracommunicator can talk, and that large collectives work on it.
static inline void talk_within(MPI_Comm comm, int expected_size) {
    enum { COUNT = 20000 };
    int me, all;
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &all);
    EXPECT(all, expected_size);
    for (int step = 1; step < all; step++) {
        int got = -1, from = (me + all - step) % all;
        MPI_Sendrecv(&me, 1, MPI_INT, (me + step) % all, 0, &got, 1, MPI_INT, from, 0, comm, MPI_STATUS_IGNORE);
        EXPECT(got, from);
    }
    int *values = malloc(COUNT * sizeof *values);
    for (int i = 0; i < COUNT; i++) values[i] = i + me;
    MPI_Allreduce(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_SUM, comm);
    for (int i = 0; i < COUNT; i++) EXPECT(values[i], all * i + all * (all - 1) / 2);
    free(values);
}

// Finishes MPI in a spawned process, which prints nothing.
static inline int end_child(void) {
    MPI_Finalize();
    return 0;
}
