// A program started alone spawns a child that outlives it. The launcher that this takes is no child of the program's,
// and holds none of its descriptors.
#include "check.h"
#include <fcntl.h>
#include <sys/wait.h>

int main(int argc, char **argv) {
    int ends[2];
    char byte;
    MPI_Comm inter;
    begin();
    if (argc > 1) {
        MPI_Comm_get_parent(&inter);
        MPI_Comm_disconnect(&inter);
        while (access("parent_has_ended", F_OK) != 0) usleep(20000);
        return end();
    }
    EXPECT(pipe(ends), 0);
    // In the place of a closed standard stream, it would be passed on as that stream.
    int writer = fcntl(ends[1], F_DUPFD, 3);
    close(ends[1]);
    MPI_Comm_spawn(argv[0], (char *[]){"child", NULL}, 1, MPI_INFO_NULL, 0, WORLD, &inter, MPI_ERRCODES_IGNORE);
    close(writer);
    EXPECT(read(ends[0], &byte, 1), 0);
    EXPECT(wait(NULL), -1);
    MPI_Comm_disconnect(&inter);
    return MPI_Finalize();
}
