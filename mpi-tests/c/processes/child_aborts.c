// A child that aborts ends its waiting parents too.
// ranks: 2
// fails: code 7
// halyard: reads the message
#include "processes.h"

int main(int argc, char **argv) {
    begin();
    MPI_Comm inter = parents();
    if (inter != MPI_COMM_NULL) MPI_Abort(inter, 7);
    MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, NO_INFO, 0, WORLD, &inter, MPI_ERRCODES_IGNORE);
    MPI_Barrier(inter);
    return end();
}
