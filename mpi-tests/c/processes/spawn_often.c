// A process that spawns again and again lets go of the descriptors and mappings of children that have ended.
// ranks: 1
// halyard: counts what the process holds
#include <dirent.h>

#include "processes.h"

static int held(void) {
    char line[512];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) count += strstr(line, "memfd:") != NULL;
    fclose(maps);
    DIR *descriptors = opendir("/proc/self/fd");
    while (readdir(descriptors)) count++;
    closedir(descriptors);
    return count;
}

int main(int argc, char **argv) {
    begin();
    MPI_Comm inter = parents();
    int is_child = inter != MPI_COMM_NULL, early = 0;
    for (int round = 0; round < (is_child ? 1 : 30); round++) {
        if (!is_child) MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 2, NO_INFO, 0, SELF, &inter, MPI_ERRCODES_IGNORE);
        talk_across(inter, is_child ? 1 : 2);
        MPI_Comm_disconnect(&inter);
        if (round == 2) early = held();
    }
    if (is_child) return end_child();
    // What the last few rounds left may not have been cleared away yet.
    EXPECT_TRUE(held() < early + 20);
    return end();
}
