// Ranks of one job may start MPI in different ways: by MPI_Init, by a session, or by a session and then MPI_Init.
// ranks: 3
// halyard: finds its rank in PMI_RANK
#include "check.h"

int main(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    int members = 1, order = atoi(getenv("PMI_RANK"));
    if (order == 0) MPI_Init(NULL, NULL);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    if (order == 1) MPI_Init(NULL, NULL);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Allreduce(MPI_IN_PLACE, &members, 1, MPI_INT, MPI_SUM, comm);
    EXPECT(members, 3);
    MPI_Comm_disconnect(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
    if (order != 2) MPI_Finalize();
    if (order == 0) puts("ok");
}
