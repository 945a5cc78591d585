// ranks: 2
// More communicators than can have shared memory are busy at once, and freeing them gives everything back.
#include "check.h"
#include <dirent.h>

enum { AT_ONCE = 80 };

static int descriptors_and_mappings(void) {
    int count = 0;
    DIR *descriptors = opendir("/proc/self/fd");
    while (readdir(descriptors)) count++;
    closedir(descriptors);
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int c; (c = fgetc(maps)) != EOF;) count += c == '\n';
    fclose(maps);
    return count;
}

static void use_many(void) {
    MPI_Comm comms[AT_ONCE];
    for (int i = 0; i < AT_ONCE; i++) MPI_Comm_dup(WORLD, &comms[i]);
    for (int round = 0; round < 18; round++)
        for (int i = 0; i < AT_ONCE; i++) {
            int sum = i + round;
            MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comms[i]);
            EXPECT(sum, size * (i + round));
        }
    for (int i = 0; i < AT_ONCE; i++) MPI_Comm_free(&comms[i]);
}

int main(void) {
    begin();
    use_many();
    int before = descriptors_and_mappings();
    use_many();
    EXPECT_TRUE(descriptors_and_mappings() <= before + 8);
    EXPECT_TRUE(before < 1000);
    return end();
}
