// ranks: 1 3
// Sessions work with no MPI_Init, side by side, and again after the last one has ended.
#include "../comm/comms.h"

static int handled;

static void count_error(MPI_Session *session, int *code, ...) {
    handled += *session != MPI_SESSION_NULL && *code != MPI_SUCCESS;
}

static MPI_Comm comm_of(MPI_Session session, const char *set, const char *tag) {
    MPI_Group group;
    MPI_Comm comm;
    MPI_Group_from_session_pset(session, set, &group);
    MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    return comm;
}

static void process_sets(MPI_Session session) {
    char name[MPI_MAX_PSET_NAME_LEN], text[32];
    int count, found, builtin = 0;
    MPI_Info info;
    MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count);
    for (int i = 0; i < count; i++) {
        int room = 0;
        MPI_Session_get_nth_pset(session, MPI_INFO_NULL, i, &room, NULL);
        MPI_Session_get_nth_pset(session, MPI_INFO_NULL, i, &room, name);
        EXPECT(room, strlen(name) + 1);
        builtin += !strcmp(name, "mpi://WORLD") || !strcmp(name, "mpi://SELF");
    }
    EXPECT(builtin, 2);
    MPI_Session_get_pset_info(session, "mpi://WORLD", &info);
    MPI_Info_get_string(info, "mpi_size", &(int){sizeof text}, text, &found);
    EXPECT(atoi(text), size);
    MPI_Info_free(&info);
    MPI_Session_get_info(session, &info);
    MPI_Info_get_string(info, "thread_level", &(int){sizeof text}, text, &found);
    EXPECT_TEXT(text, "MPI_THREAD_MULTIPLE");
    MPI_Info_free(&info);
}

static void errors(MPI_Session session) {
    MPI_Errhandler handler, got;
    MPI_Group group;
    handled = 0;
    MPI_Session_create_errhandler(count_error, &handler);
    MPI_Session_set_errhandler(session, handler);
    MPI_Session_get_errhandler(session, &got);
    EXPECT_TRUE(got == handler);
    MPI_Errhandler_free(&got);
    MPI_Errhandler_free(&handler);
    MPI_Session_call_errhandler(session, MPI_ERR_OTHER);
    MPI_Group_from_session_pset(session, "mpi://NOWHERE", &group);
    EXPECT(handled, 2);
}

static void between_groups(MPI_Comm everyone) {
    int side = rank % 2;
    MPI_Group ours = range_of(everyone, side, size - 1, 2), theirs = range_of(everyone, !side, size - 1, 2);
    MPI_Comm comm;
    MPI_Comm_create_from_group(ours, "half", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    EXPECT_REACHES(comm, with_parity(side), side, 2);
    MPI_Intercomm_create_from_groups(ours, with_parity(side) - 1, theirs, with_parity(!side) - 1, "halves", MPI_INFO_NULL,
                                     MPI_ERRORS_ARE_FATAL, &comm);
    EXPECT_REACHES(comm, with_parity(!side), !side, 2);
    MPI_Group_free(&ours);
    MPI_Group_free(&theirs);
}

static void round_of_two_sessions(void) {
    int initialized;
    MPI_Session first, second;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "MPI_THREAD_MULTIPLE");
    MPI_Session_init(info, MPI_ERRORS_RETURN, &first);
    MPI_Info_free(&info);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &second);
    MPI_Initialized(&initialized);
    EXPECT(initialized, 0);
    MPI_Comm one = comm_of(first, "mpi://WORLD", "one"), other = comm_of(second, "mpi://WORLD", "other");
    MPI_Comm_rank(one, &rank);
    MPI_Comm_size(one, &size);
    process_sets(first);
    errors(first);
    EXPECT_REACHES(comm_of(first, "mpi://SELF", "alone"), 1, rank, 1);
    EXPECT_REACHES(one, size, 0, 1);
    MPI_Session_finalize(&first);
    EXPECT_TRUE(first == MPI_SESSION_NULL);
    if (size > 1) between_groups(other);
    EXPECT_REACHES(other, size, 0, 1);
    MPI_Session_finalize(&second);
}

int main(void) {
    for (int round = 0; round < 3; round++) round_of_two_sessions();
    if (rank == 0) puts("ok");
    return 0;
}
