// MPI_GROUP_EMPTY on either side of MPI_Intercomm_create_from_groups makes the call local, and gives no communicator.
// ranks: 2
// halyard: other libraries may not check for an empty remote group
#include "../check.h"

static void expect_none(MPI_Group local, MPI_Group remote) {
    MPI_Comm comm = WORLD;
    int code = MPI_Intercomm_create_from_groups(local, 0, remote, 0, "none", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    EXPECT_CLASS(code, MPI_SUCCESS);
    EXPECT_TRUE(comm == MPI_COMM_NULL);
}

int main(void) {
    MPI_Group everyone;
    begin();
    MPI_Comm_group(WORLD, &everyone);
    if (rank == 0) {
        expect_none(MPI_GROUP_EMPTY, everyone);
        expect_none(everyone, MPI_GROUP_EMPTY);
        expect_none(MPI_GROUP_EMPTY, MPI_GROUP_EMPTY);
    }
    MPI_Group_free(&everyone);
    return end();
}
