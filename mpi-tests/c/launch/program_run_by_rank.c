// An MPI program that a rank runs is a job of its own, and leaves the rank's job alone.
// ranks: 2
// halyard: other MPIs take the child for the rank
#include "check.h"

int main(int argc, char **argv) {
    char command[4096];
    begin();
    if (argc > 1) {
        EXPECT(size, 1);
        return MPI_Finalize();
    }
    snprintf(command, sizeof command, "'%s' child", argv[0]);
    EXPECT(system(command), 0);
    return end();
}
