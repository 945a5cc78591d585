// ranks: 3
// halyard: MPICH opens no file before MPI_Init
// Files need no MPI_Init, and work in a session that starts after another has ended.
#include "../session/session.h"
#include "forms.h"

static void use_a_file(const char *tag) {
    Library library = open_library("mpi://WORLD", tag, "MPI_THREAD_SINGLE");
    MPI_Comm_rank(library.comm, &rank), MPI_Comm_size(library.comm, &size);
    MPI_File file = open_file(library.comm, tag, SCRATCH);
    EACH_FORM(form) {
        int out[50], in[50];
        fill(out, sizeof out, form * size + rank);
        if (uses_shared_pointer(form)) view_plain(file, MPI_INT);
        else view_in_turn(file, 0, 1, MPI_INT);
        OK(transfer_in_order(library.comm, (struct access){file, form, WRITE, 0, 0, out, 50, MPI_INT}, NO_STATUS));
        if (uses_shared_pointer(form)) OK(MPI_File_seek_shared(file, 0, MPI_SEEK_SET));
        OK(transfer_in_order(library.comm, (struct access){file, form, READ, 0, 0, in, 50, MPI_INT}, NO_STATUS));
        EXPECT_FILLED(in, sizeof in, form * size + rank);
        MPI_Barrier(library.comm);
    }
    OK(MPI_File_close(&file));
    MPI_Barrier(library.comm);
    EXPECT(access(tag, F_OK), -1);
    close_library(library);
}

int main(void) {
    use_a_file("first");
    use_a_file("second");
    if (rank == 0) puts("ok");
    return 0;
}
