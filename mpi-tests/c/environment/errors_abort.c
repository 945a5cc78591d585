// ranks: 2
// only: shm openmpi
// fails: rank 1: MPI_Comm_call_errhandler
// fails: the mesh is tangled
// MPI_ERRORS_ABORT ends the job with the program's own string for its code.
#include "check.h"

int main(void) {
    int class;
    begin();
    MPI_Add_error_class(&class);
    MPI_Add_error_string(class, "the mesh is tangled");
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ABORT);
    if (rank == 1) MPI_Comm_call_errhandler(WORLD, class);
    return end();
}
