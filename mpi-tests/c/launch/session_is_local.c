// MPI_Session_init waits for nobody: rank 1 starts MPI only once rank 0 has used it, and rank 2 never does.
// ranks: 3
// halyard: finds its rank in PMI_RANK
// limit: 30
#include "check.h"

static MPI_Comm communicator_of(MPI_Session session, int count) {
    MPI_Group everyone, some;
    MPI_Comm comm;
    MPI_Group_from_session_pset(session, "mpi://WORLD", &everyone);
    MPI_Group_incl(everyone, count, (int[]){0, 1}, &some);
    MPI_Comm_create_from_group(some, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&some);
    MPI_Group_free(&everyone);
    return comm;
}

static int count_members(MPI_Session session, int count) {
    int members = 1;
    MPI_Comm comm = communicator_of(session, count);
    MPI_Allreduce(MPI_IN_PLACE, &members, 1, MPI_INT, MPI_SUM, comm);
    MPI_Comm_disconnect(&comm);
    return members;
}

int main(void) {
    MPI_Session session;
    rank = atoi(getenv("PMI_RANK"));
    if (rank == 2) return 0;
    while (rank == 1 && access("started", F_OK) != 0) usleep(100000);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    if (rank == 0) {
        EXPECT(count_members(session, 1), 1);
        fclose(fopen("started", "w"));
    }
    EXPECT(count_members(session, 2), 2);
    MPI_Session_finalize(&session);
    if (rank == 0) puts("ok");
}
