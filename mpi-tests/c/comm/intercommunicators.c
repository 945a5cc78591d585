// ranks: 2 5
// An intercommunicator joins two groups through any leaders, and can be duplicated, split, narrowed and merged.
#include "comms.h"

static int side, others;

// Joins the even and the odd ranks. The last of each leads, and only leaders name the peer communicator.
static MPI_Comm join(void) {
    int leader = with_parity(side) - 1, leads = rank / 2 == leader;
    MPI_Comm half, inter;
    MPI_Comm_split(WORLD, side, rank, &half);
    MPI_Intercomm_create(half, leader, leads ? WORLD : MPI_COMM_NULL, leads ? 2 * (others - 1) + !side : 0, 7, &inter);
    MPI_Comm_free(&half);
    return inter;
}

static void inquiries(MPI_Comm inter) {
    int value;
    MPI_Group remote, want = range_of(WORLD, !side, size - 1, 2);
    MPI_Comm_rank(inter, &value);
    EXPECT(value, rank / 2);
    MPI_Comm_size(inter, &value);
    EXPECT(value, with_parity(side));
    MPI_Comm_remote_group(inter, &remote);
    MPI_Group_compare(remote, want, &value);
    EXPECT(value, MPI_IDENT);
    EXPECT(compare(inter, WORLD), MPI_UNEQUAL);
    MPI_Group_free(&remote);
    MPI_Group_free(&want);
}

static void descendants(MPI_Comm inter) {
    MPI_Comm comm;
    MPI_Request request;
    MPI_Group first = range_of(inter, 0, 0, 1);
    MPI_Comm_dup(inter, &comm);
    EXPECT(compare(comm, inter), MPI_CONGRUENT);
    EXPECT_REACHES(comm, others, !side, 2);
    MPI_Comm_idup(inter, &comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT_REACHES(comm, others, !side, 2);
    MPI_Comm_split(inter, 0, -rank, &comm);
    EXPECT_REACHES(comm, others, 2 * (others - 1) + !side, -2);
    // With an odd number of ranks, the last colour has nobody on the other side.
    MPI_Comm_split(inter, rank / 2, 0, &comm);
    if ((rank ^ 1) < size) EXPECT_REACHES(comm, 1, rank ^ 1, 1);
    else EXPECT_TRUE(comm == MPI_COMM_NULL);
    MPI_Comm_create(inter, first, &comm);
    if (rank < 2) EXPECT_REACHES(comm, 1, !side, 1);
    else EXPECT_TRUE(comm == MPI_COMM_NULL);
    MPI_Comm_create(inter, side ? first : MPI_GROUP_EMPTY, &comm);
    EXPECT_TRUE(comm == MPI_COMM_NULL);
    MPI_Group_free(&first);
}

static void merging(MPI_Comm inter) {
    int place, sum;
    MPI_Comm comm;
    for (int high = 0; high < 2; high++) {
        MPI_Intercomm_merge(inter, side == high ? 5 : 0, &comm);
        MPI_Comm_rank(comm, &place);
        EXPECT(place, rank / 2 + (side == high ? others : 0));
        MPI_Comm_free(&comm);
        MPI_Intercomm_merge(inter, high, &comm);
        MPI_Comm_rank(comm, &place);
        MPI_Allreduce(&place, &sum, 1, MPI_INT, MPI_SUM, comm);
        EXPECT(sum, size * (size - 1) / 2);
        MPI_Comm_free(&comm);
    }
}

int main(void) {
    int got = -1, arrived;
    MPI_Request wildcard;
    begin();
    side = rank % 2, others = with_parity(!side);
    // The leaders' own messages must not match this.
    MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 8, WORLD, &wildcard);
    MPI_Comm inter = join(), second = join();
    MPI_Test(&wildcard, &arrived, MPI_STATUS_IGNORE);
    EXPECT(arrived, 0);
    MPI_Send(&rank, 1, MPI_INT, rank, 8, WORLD);
    MPI_Wait(&wildcard, MPI_STATUS_IGNORE);
    inquiries(inter);
    descendants(inter);
    merging(inter);
    EXPECT_REACHES(second, others, !side, 2);
    EXPECT_REACHES(inter, others, !side, 2);
    return end();
}
