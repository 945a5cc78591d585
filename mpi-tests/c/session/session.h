// A library's own session, with a communicator on one of its process sets.
#include "../check.h"

#include <pthread.h>

typedef struct {
    MPI_Session session;
    MPI_Comm comm;
} Library;

static inline Library open_library(const char *set, const char *tag, const char *level) {
    Library library;
    MPI_Group group;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", level);
    MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &library.session);
    MPI_Group_from_session_pset(library.session, set, &group);
    MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &library.comm);
    MPI_Group_free(&group), MPI_Info_free(&info);
    return library;
}

static inline void close_library(Library library) {
    MPI_Comm_free(&library.comm);
    MPI_Session_finalize(&library.session);
}
