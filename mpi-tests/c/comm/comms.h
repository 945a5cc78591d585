// What the communicator tests share: an expectation on who is in a communicator, proved by traffic.
#ifndef COMMS_H
#define COMMS_H
#include "check.h"

// Ends the job unless the ranks of a communicator reach `n` processes of MPI_COMM_WORLD, from `first` in steps of
// `step`, by message and by collective. On an intercommunicator those are the remote ones. Frees it.
#define EXPECT_REACHES(comm, n, first, step) expect_reaches(comm, n, first, step, __LINE__)

static inline void expect_reaches(MPI_Comm comm, int n, int first, int step, int line) {
    int is_inter, peers, got, gathered[n];
    MPI_Request sends[n];
    MPI_Comm_test_inter(comm, &is_inter);
    (is_inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &peers);
    expect(peers, n, "the number of peers", line);
    for (int i = 0; i < n; i++) MPI_Isend(&rank, 1, MPI_INT, i, 0, comm, &sends[i]);
    MPI_Allgather(&rank, 1, MPI_INT, gathered, 1, MPI_INT, comm);
    for (int i = 0; i < n; i++) {
        MPI_Status status;
        MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &status);
        expect(got, first + status.MPI_SOURCE * step, "a sender", line);
        expect(gathered[i], first + i * step, "a gathered peer", line);
    }
    for (int i = 0; i < n; i++) MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    expect(comm == MPI_COMM_NULL, 1, "the freed handle is null", line);
}

static inline int compare(MPI_Comm one, MPI_Comm other) {
    int result;
    MPI_Comm_compare(one, other, &result);
    return result;
}

// The ranks of `comm` from `first` to `last` in steps of `step`.
static inline MPI_Group range_of(MPI_Comm comm, int first, int last, int step) {
    MPI_Group all, part;
    MPI_Comm_group(comm, &all);
    MPI_Group_range_incl(all, 1, (int[][3]){{first, last, step}}, &part);
    MPI_Group_free(&all);
    return part;
}

// How many ranks of MPI_COMM_WORLD are even, for 0, or odd, for 1.
static inline int with_parity(int parity) {
    return (size + 1 - parity) / 2;
}

#endif
