// usage: descriptors SENDER
// Rank 0 uses up its descriptors, and then rank SENDER of the two sends to the other.
#include "check.h"

#include <sys/resource.h>
#include <sys/stat.h>

int main(int argc, char **argv) {
    begin();
    int value = 0;
    if (rank == 0) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, 256});
        while (dup(1) >= 0) {}
        mkdir("exhausted", 0700);
    }
    while (access("exhausted", F_OK) != 0) usleep(1000);
    if (rank == atoi(argv[1])) MPI_Ssend(&value, 1, MPI_INT, 1 - rank, 0, WORLD);
    else MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    return end();
}
