// What the probes of a file system share. They work in the current folder, and leave nothing in it.
#include "check.h"

#define SELF MPI_COMM_SELF

enum { CREATE = MPI_MODE_CREATE | MPI_MODE_RDWR, SCRATCH = CREATE | MPI_MODE_DELETE_ON_CLOSE };

static inline int bytes_of(MPI_Status *status) {
    int count = -1;
    MPI_Get_count(status, MPI_BYTE, &count);
    return count;
}

// A client of NFS notices a change only if that moves a timestamp. Linux's tick is at most 10 ms.
static inline void let_the_clock_tick(void) {
    MPI_Barrier(WORLD);
    usleep(20000);
}

// Makes what any rank has written visible to all.
static inline void settle(MPI_File file) {
    OK(MPI_File_sync(file));
    MPI_Barrier(WORLD);
    OK(MPI_File_sync(file));
}

// Shows this rank the first `run` bytes of every `stride`, from `start` on.
static inline void view_runs(MPI_File file, MPI_Offset start, int run, int stride) {
    MPI_Datatype piece, spaced;
    MPI_Type_contiguous(run, MPI_BYTE, &piece);
    MPI_Type_create_resized(piece, 0, stride, &spaced);
    MPI_Type_commit(&spaced);
    OK(MPI_File_set_view(file, start, MPI_BYTE, spaced, "native", MPI_INFO_NULL));
    MPI_Type_free(&piece);
    MPI_Type_free(&spaced);
}

static inline void view_all(MPI_File file) {
    OK(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL));
}
