// ranks: 3
// halyard: MPICH 5.0 and Open MPI 5.0 do not get through it
// Sessions come before, during and after the world, and one that talks to nobody needs nobody else.
#include "../comm/comms.h"

static MPI_Session open_session(void) {
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    return session;
}

static void use_and_close(MPI_Session session, const char *set) {
    int members;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Group_from_session_pset(session, set, &group);
    MPI_Group_size(group, &members);
    MPI_Comm_create_from_group(group, "tag", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    EXPECT_REACHES(comm, members, members == 1 ? rank : 0, 1);
    MPI_Session_finalize(&session);
}

int main(void) {
    int finalized;
    MPI_Session early = open_session();
    MPI_Session_finalize(&early);
    early = open_session();
    begin();
    if (rank == 1) use_and_close(open_session(), "mpi://SELF");
    MPI_Barrier(WORLD);
    MPI_Finalize();
    MPI_Finalized(&finalized);
    EXPECT(finalized, 1);
    use_and_close(early, "mpi://WORLD");
    if (rank == 2) use_and_close(open_session(), "mpi://SELF");
    use_and_close(open_session(), "mpi://WORLD");
    if (rank == 0) use_and_close(open_session(), "mpi://SELF"), puts("ok");
    return 0;
}
