// ranks: 2
// only: tcp
// Buffers may lie in pages that the program protects, and opens in its handler of SIGSEGV.
#include "check.h"
#include <signal.h>
#include <sys/mman.h>

enum { BYTES = 1 << 20 };

static void open_page(int signal, siginfo_t *info, void *context) {
    uintptr_t page = (uintptr_t)getpagesize();
    (void)signal, (void)context;
    if (mprotect((void *)((uintptr_t)info->si_addr & -page), page, PROT_READ | PROT_WRITE)) _exit(9);
}

int main(void) {
    const int lengths[] = {100, 50000, 150000, BYTES};
    begin();
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = open_page, .sa_flags = SA_SIGINFO}, NULL);
    char *data = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < LENGTH(lengths); i++) {
        if (rank == 0) fill(data, lengths[i], i);
        mprotect(data, BYTES, PROT_NONE);
        if (rank == 0) MPI_Send(data, lengths[i], MPI_BYTE, 1, 0, WORLD);
        else MPI_Recv(data, lengths[i], MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        EXPECT_FILLED(data, lengths[i], i);
    }

    // The target sleeps, so it is the progress thread that meets the pages.
    MPI_Win window;
    MPI_Win_create(data, BYTES, 1, MPI_INFO_NULL, WORLD, &window);
    if (rank == 0) fill(data, BYTES, 7);
    mprotect(data, BYTES, PROT_NONE);
    MPI_Barrier(WORLD);
    if (rank == 1) usleep(300000);
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
        MPI_Put(data, BYTES, MPI_BYTE, 1, 0, BYTES, MPI_BYTE, window);
        MPI_Win_unlock(1, window);
    }
    MPI_Win_free(&window);
    EXPECT_FILLED(data, BYTES, 7);
    return end();
}
