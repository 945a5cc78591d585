// ranks: 3
// halyard: other launchers take the closed connection for a failure
// After MPI_Finalize a program may close every descriptor. The files that take their numbers are its own.
#include "guest.h"

#include <sys/stat.h>

enum { FILES = 60 };
static FILE *files[FILES];

static void check_files(void) {
    for (int i = 0; i < FILES; i++) {
        struct stat status;
        if (fflush(files[i]) || fstat(fileno(files[i]), &status) || status.st_size != 5) _exit(3);
    }
    if (rank == 0) puts("ok");
}

int main(void) {
    int out[3] = {0}, in[3];
    after_destructors(check_files);
    begin();
    for (int round = 0; round < 20; round++) MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, WORLD);
    MPI_Finalize();
    for (int descriptor = 3; descriptor < 1024; descriptor++) close(descriptor);
    for (int i = 0; i < FILES; i++) files[i] = tmpfile(), fputs("mine\n", files[i]);
    usleep(100000);
}
