// Prints which library the program has loaded.
#include "check.h"

int main(void) {
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    begin();
    MPI_Get_library_version(version, &length);
    if (rank == 0) puts(version);
    return end();
}
