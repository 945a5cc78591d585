// ranks: 2
// halyard: other launchers take the closed connection for a failure
// Event descriptors all look alike. Those that a program opens in place of the library's are its own all the same.
#include "guest.h"

#include <sys/eventfd.h>

enum { COUNTERS = 60, COUNT = 5 };
static int counters[COUNTERS];

static void check_counters(void) {
    eventfd_t count;
    for (int i = 0; i < COUNTERS; i++)
        if (eventfd_read(counters[i], &count) || count != COUNT) _exit(3);
    if (rank == 0) puts("ok");
}

int main(void) {
    after_destructors(check_counters);
    begin();
    MPI_Barrier(WORLD);
    MPI_Finalize();
    for (int descriptor = 3; descriptor < 1024; descriptor++) close(descriptor);
    for (int i = 0; i < COUNTERS; i++) counters[i] = eventfd(COUNT, EFD_NONBLOCK);
}
