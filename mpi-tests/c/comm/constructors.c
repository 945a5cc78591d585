// ranks: 2 5
// Each constructor gives the right members in the right order, and a context of their own.
#include "comms.h"

static void splitting(void) {
    int mine = with_parity(rank % 2);
    MPI_Comm comm;
    MPI_Comm_split(WORLD, rank % 2 ? 0 : INT32_MAX, 0, &comm);
    EXPECT(compare(comm, WORLD), MPI_UNEQUAL);
    EXPECT_REACHES(comm, mine, rank % 2, 2);
    MPI_Comm_split(WORLD, 3, rank ? -rank : INT32_MAX, &comm);
    EXPECT(compare(comm, WORLD), MPI_SIMILAR);
    EXPECT_REACHES(comm, size, size - 1, -1);
    MPI_Comm_split(WORLD, rank ? 1 : MPI_UNDEFINED, rank == 1 ? INT32_MIN : rank, &comm);
    if (rank) EXPECT_REACHES(comm, size - 1, 1, 1);
    else EXPECT_TRUE(comm == MPI_COMM_NULL);
}

static void splitting_by_type(void) {
    MPI_Comm comm;
    MPI_Info info;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &comm);
    EXPECT_REACHES(comm, size, size - 1, -1);
    MPI_Comm_split_type(WORLD, rank ? MPI_COMM_TYPE_SHARED : MPI_UNDEFINED, 0, MPI_INFO_NULL, &comm);
    if (rank) EXPECT_REACHES(comm, size - 1, 1, 1);
    else EXPECT_TRUE(comm == MPI_COMM_NULL);
    MPI_Info_create(&info);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &comm);
    EXPECT_TRUE(comm == MPI_COMM_NULL);
    MPI_Info_set(info, "mpi_hw_resource_type", "mpi_shared_memory");
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &comm);
    EXPECT_REACHES(comm, size, 0, 1);
    MPI_Info_free(&info);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_UNGUIDED, 0, MPI_INFO_NULL, &comm);
    if (comm != MPI_COMM_NULL) EXPECT(compare(comm, WORLD), MPI_UNEQUAL);
}

static void from_groups(void) {
    MPI_Group alike = range_of(WORLD, rank % 2, size - 1, 2), backwards = range_of(WORLD, size - 1, 1, -1);
    MPI_Comm comm, again;
    MPI_Comm_create(WORLD, alike, &comm);
    EXPECT_REACHES(comm, with_parity(rank % 2), rank % 2, 2);
    MPI_Comm_create(WORLD, rank ? backwards : MPI_GROUP_EMPTY, &comm);
    if (rank) EXPECT_REACHES(comm, size - 1, size - 1, -1);
    else EXPECT_TRUE(comm == MPI_COMM_NULL);
    MPI_Comm_create_group(WORLD, MPI_GROUP_EMPTY, 0, &comm);
    EXPECT_TRUE(comm == MPI_COMM_NULL);
    if (rank) {
        MPI_Comm_create_group(WORLD, backwards, 5, &comm);
        MPI_Comm_create_group(WORLD, backwards, 5, &again);
        EXPECT(compare(comm, again), MPI_CONGRUENT);
        EXPECT_REACHES(again, size - 1, size - 1, -1);
        EXPECT_REACHES(comm, size - 1, size - 1, -1);
    }
    MPI_Group_free(&alike);
    MPI_Group_free(&backwards);
    // Rank 0 has made fewer communicators than the others by now.
    MPI_Comm_dup(WORLD, &comm);
    EXPECT_REACHES(comm, size, 0, 1);
}

static void duplicates_keep_their_messages_apart(void) {
    enum { COPIES = 20 };
    int numbers[COPIES], got, next = (rank + 1) % size;
    MPI_Comm copies[COPIES];
    MPI_Request requests[COPIES];
    for (int i = 0; i < COPIES; i++) {
        if (i % 2) MPI_Comm_idup(WORLD, &copies[i], &requests[i]);
        else MPI_Comm_idup_with_info(WORLD, MPI_INFO_NULL, &copies[i], &requests[i]);
        EXPECT_TRUE(requests[i] != MPI_REQUEST_NULL);
    }
    for (int i = 0; i < COPIES; i++) MPI_Waitany(COPIES, requests, &got, MPI_STATUS_IGNORE), EXPECT_TRUE(got >= 0);
    EXPECT(compare(copies[0], copies[0]), MPI_IDENT);
    EXPECT(compare(copies[0], WORLD), MPI_CONGRUENT);
    for (int i = 0; i < COPIES; i++) numbers[i] = i, MPI_Isend(&numbers[i], 1, MPI_INT, next, 0, copies[i], &requests[i]);
    for (int i = COPIES - 1; i >= 0; i--) {
        MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, copies[i], MPI_STATUS_IGNORE);
        EXPECT(got, i);
    }
    for (int i = 0; i < COPIES; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE), MPI_Comm_free(&copies[i]);
}

// Rank 1 starts its duplication only after rank 0 has got past its own.
static void idup_does_not_block(void) {
    MPI_Comm comm;
    MPI_Request request;
    if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Comm_idup(WORLD, &comm, &request);
    if (rank == 0) MPI_Ssend(NULL, 0, MPI_INT, 1, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT_REACHES(comm, size, 0, 1);
}

int main(void) {
    begin();
    splitting();
    splitting_by_type();
    from_groups();
    duplicates_keep_their_messages_apart();
    idup_does_not_block();
    return end();
}
