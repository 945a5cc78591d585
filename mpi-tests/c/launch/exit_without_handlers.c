// ranks: 3
// A rank may end without running its exit handlers once it has finalized.
#include "check.h"

int main(void) {
    begin();
    end();
    fflush(stdout);
    if (rank == 1) execlp("true", "true", NULL);
    _exit(0);
}
