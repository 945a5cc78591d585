// ranks: 2 5
// only: shm
// env: HALYARD_SHM_REQUESTS=1
// halyard: it looks for Halyard's collective segments
// Nonblocking and persistent collectives get shared memory of their own, are right there, and wake a sleeping rank.
#include "check.h"

enum { WARM = 20, N = 50000 };
static int in[N], out[N];

// The bytes of shared mappings that this process has.
static long shared_bytes(void) {
    char line[512], flags[8];
    unsigned long start, end, sum = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (sscanf(line, "%lx-%lx %7s", &start, &end, flags) == 3 && flags[3] == 's') sum += end - start;
    fclose(maps);
    return (long)sum;
}

static void load(int salt) {
    for (int i = 0; i < N; i++) in[i] = salt + i * rank;
}

static void expect_sums(int count, int salt) {
    for (int i = 0; i < count; i++) EXPECT(out[i], size * salt + i * size * (size - 1) / 2);
}

// A segment has a scratch area of 1 MiB for each rank.
static void expect_new_segment(long before) { EXPECT_TRUE(shared_bytes() - before >= (long)size << 20); }

static void nonblocking_ones_alone_get_a_segment(MPI_Comm comm) {
    long before = shared_bytes();
    for (int salt = 0; salt < 2 * WARM; salt++) {
        int count = salt % 2 ? N : 3, root = salt % size, word = rank == root ? salt : -1;
        MPI_Request requests[3];
        load(salt);
        MPI_Iallreduce(in, out, count, MPI_INT, MPI_SUM, comm, &requests[0]);
        MPI_Ibarrier(comm, &requests[1]);
        MPI_Ibcast(&word, 1, MPI_INT, root, comm, &requests[2]);
        MPI_Wait(&requests[rank % 3], MPI_STATUS_IGNORE);
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
        expect_sums(count, salt);
        EXPECT(word, salt);
    }
    expect_new_segment(before);
}

// Rank 0 sleeps in a receive whose message comes only after it has done its part, many times over. A rank that
// nobody woke would look only five times a second.
static void a_rank_asleep_in_another_wait_is_woken(MPI_Comm comm) {
    double start = MPI_Wtime();
    MPI_Request requests[100];
    for (int i = 0; rank == 0 && i < LENGTH(requests); i++) MPI_Ibarrier(comm, &requests[i]);
    for (int i = 0; rank > 0 && i < LENGTH(requests); i++) {
        usleep(8000);
        MPI_Ibarrier(comm, &requests[i]);
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    }
    if (rank == 1) MPI_Send(NULL, 0, MPI_INT, 0, 0, comm);
    if (rank == 0) MPI_Recv(NULL, 0, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);
    MPI_Waitall(LENGTH(requests), requests, MPI_STATUSES_IGNORE);
    EXPECT_TRUE(MPI_Wtime() - start < 8);
}

static void persistent_ones_start_in_any_order_and_give_their_segments_back(MPI_Comm comm) {
    long before = shared_bytes();
    MPI_Request requests[2];
    MPI_Allreduce_init(in, out, N, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL, &requests[0]);
    MPI_Barrier_init(comm, MPI_INFO_NULL, &requests[1]);
    for (int salt = 0; salt < 2 * WARM; salt++) {
        load(salt);
        for (int i = 0; i < 2; i++) MPI_Start(&requests[(i + rank) % 2]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        expect_sums(N, salt);
    }
    expect_new_segment(before);
    for (int i = 0; i < 2; i++) MPI_Request_free(&requests[i]);
    EXPECT(shared_bytes(), before);
}

// Rank 1 alone sees that its arguments are bad, while an earlier call still holds the segment.
static void a_withdrawn_call_leaves_the_ranks_in_step(MPI_Comm comm) {
    MPI_Request barrier, reduce;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Ibarrier(comm, &barrier);
    int error = MPI_Ireduce(rank == 1 ? MPI_IN_PLACE : in, out, 1, MPI_INT, MPI_SUM, 0, comm, &reduce);
    if (error == MPI_SUCCESS) error = MPI_Wait(&reduce, MPI_STATUS_IGNORE);
    if (rank < 2) EXPECT_TRUE(error != MPI_SUCCESS);
    EXPECT(MPI_Wait(&barrier, MPI_STATUS_IGNORE), MPI_SUCCESS);
    load(7);
    MPI_Iallreduce(in, out, 3, MPI_INT, MPI_SUM, comm, &reduce);
    EXPECT(MPI_Wait(&reduce, MPI_STATUS_IGNORE), MPI_SUCCESS);
    expect_sums(3, 7);
}

int main(void) {
    MPI_Comm comm;
    begin();
    MPI_Comm_dup(WORLD, &comm);
    // Every rank maps every other's segment for messages before anything is counted.
    for (int other = 0; other < size; other++)
        MPI_Sendrecv(in, N, MPI_INT, other, 1, out, N, MPI_INT, other, 1, comm, MPI_STATUS_IGNORE);
    nonblocking_ones_alone_get_a_segment(comm);
    a_rank_asleep_in_another_wait_is_woken(comm);
    persistent_ones_start_in_any_order_and_give_their_segments_back(comm);
    a_withdrawn_call_leaves_the_ranks_in_step(comm);
    MPI_Comm_free(&comm);
    return end();
}
