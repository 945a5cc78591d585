// ranks: 2 3 7
// only: shm
// halyard: it counts on the same bits from every scan, and on room to spare in receives
// What a busy communicator does in shared memory gives the results that messages gave before.
#include "check.h"

enum { BUSY = 20, LONG = 20000, MAX_RANKS = 7, TERMS = 50 };
static int out[MAX_RANKS * LONG], in[MAX_RANKS * LONG];

static void make_busy(MPI_Comm comm) {
    for (int i = 0; i < BUSY; i++) {
        int members, sum, one = 1;
        MPI_Comm_size(comm, &members);
        MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm);
        EXPECT(sum, members);
    }
}

static void scans_keep_their_bits(MPI_Comm comm) {
    double terms[TERMS], sums[2][2][TERMS] = {0};
    for (int i = 0; i < TERMS; i++) terms[i] = (i % 3 - 1.1) / (1 + rank * rank + i);
    for (int busy = 0; busy < 2; busy++) {
        MPI_Scan(terms, sums[busy][0], TERMS, MPI_DOUBLE, MPI_SUM, comm);
        MPI_Exscan(terms, sums[busy][1], TERMS, MPI_DOUBLE, MPI_SUM, comm);
        make_busy(comm);
    }
    EXPECT(memcmp(sums[0], sums[1], sizeof sums[0]), 0);
}

// Each round has other senders with long blocks, beside ones with short and empty blocks.
static int count(int from, int to, int round) { return round >> from % 3 & 1 ? LONG - to : (from + to + round) % 4; }
static int value(int from, int to, int i) { return 100 * i + 10 * from + to; }

static void expect_blocks(int first, int last, int to, int round) {
    for (int from = first; from <= last; from++)
        for (int i = 0; i < LONG; i++) EXPECT(in[from * LONG + i], i < count(from, to, round) ? value(from, to, i) : -1);
    memset(in, -1, sizeof in);
}

static void short_and_long_blocks_mix(MPI_Comm comm, int round) {
    int root = round % size, sent[MAX_RANKS], room[MAX_RANKS], same[MAX_RANKS], places[MAX_RANKS];
    for (int other = 0; other < size; other++) {
        sent[other] = count(rank, other, round), places[other] = other * LONG;
        room[other] = count(other, rank, round) ? LONG : 0, same[other] = count(other, 0, round);
        for (int i = 0; i < LONG; i++) out[other * LONG + i] = value(rank, other, i);
    }
    memset(in, -1, sizeof in);
    MPI_Alltoallv(out, sent, places, MPI_INT, in, room, places, MPI_INT, comm);
    expect_blocks(0, size - 1, rank, round);
    MPI_Allgatherv(out, sent[0], MPI_INT, in, same, places, MPI_INT, comm);
    expect_blocks(0, size - 1, 0, round);
    MPI_Scatterv(out, sent, places, MPI_INT, in + root * LONG, room[root], MPI_INT, root, comm);
    expect_blocks(root, root, rank, round);
    MPI_Gatherv(out + root * LONG, sent[root], MPI_INT, in, room, places, MPI_INT, root, comm);
    if (rank == root) expect_blocks(0, size - 1, root, round);
}

static void a_block_that_does_not_fit_is_refused(MPI_Comm comm) {
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    int code = MPI_Gather(out, rank == 1 ? 3 : 2, MPI_INT, in, 2, MPI_INT, 0, comm);
    EXPECT_CLASS(code, rank == 0 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    make_busy(comm);
}

// A freed communicator's memory serves the next with the same ranks, also where only some ranks still have it.
static void communicators_come_and_go(void) {
    for (int round = 0; round < 12; round++) {
        MPI_Comm comm;
        int color = round % 4 == 2 ? (rank > 0 && rank < 3 ? 0 : MPI_UNDEFINED) : 0;
        MPI_Comm_split(WORLD, color, round % 6 == 5 ? -rank : rank, &comm);
        if (comm == MPI_COMM_NULL) continue;
        make_busy(comm), make_busy(comm);
        MPI_Comm_free(&comm);
    }
}

static int segments(void) {
    char line[512];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) count += strstr(line, "memfd:halyard") != NULL;
    fclose(maps);
    return count;
}

// The segment of the first is set up by its last call, and never used. Only rank 0 has freed it when the second needs one.
static void an_unused_segment_is_not_passed_on(void) {
    MPI_Comm first, second;
    MPI_Comm_dup(WORLD, &first), MPI_Comm_dup(WORLD, &second);
    for (int i = 0; i < 16; i++) MPI_Gather(out, 1, MPI_INT, in, 1, MPI_INT, 0, first);
    int with_first = segments();
    if (rank == 0) MPI_Comm_free(&first);
    if (rank == 0) EXPECT(segments(), with_first - 1);
    make_busy(second);
    if (rank != 0) MPI_Comm_free(&first);
    MPI_Comm_free(&second);
}

int main(void) {
    MPI_Comm comm;
    begin();
    MPI_Comm_dup(WORLD, &comm);
    scans_keep_their_bits(comm);
    for (int round = 0; round < 8; round++) short_and_long_blocks_mix(comm, round);
    a_block_that_does_not_fit_is_refused(comm);
    MPI_Comm_free(&comm);
    communicators_come_and_go();
    an_unused_segment_is_not_passed_on();
    return end();
}
