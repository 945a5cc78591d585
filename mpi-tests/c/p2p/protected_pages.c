// Buffers and windows may lie on pages that the program protects, and opens in its handler for SIGSEGV.
// ranks: 2
// only: shm
#include "workout.h"

#include <signal.h>
#include <sys/mman.h>

enum { BYTES = WORKOUT_BYTES };

static char *pages;

static void open_page(int signal, siginfo_t *fault, void *context) {
    (void)signal, (void)context;
    size_t offset = (char *)fault->si_addr - pages, page = getpagesize();
    if (offset >= BYTES || mprotect(pages + offset / page * page, page, PROT_READ | PROT_WRITE) != 0) abort();
}

static void protect(void) {
    EXPECT(mprotect(pages, BYTES, PROT_NONE), 0);
    MPI_Barrier(WORLD);
}

int main(void) {
    MPI_Request request;
    MPI_Win win;
    begin();
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = open_page, .sa_flags = SA_SIGINFO}, NULL);
    pages = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    // The sender is away for a while, so the receiver tries the kernel.
    if (rank == 0) fill(pages, BYTES, 1);
    protect();
    if (rank == 0) MPI_Isend(pages, BYTES, MPI_BYTE, 1, 0, WORLD, &request), usleep(100000);
    else MPI_Irecv(pages, BYTES, MPI_BYTE, 0, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT_FILLED(pages, BYTES, 1);

    MPI_Win_create(pages, BYTES, 1, MPI_INFO_NULL, WORLD, &win);
    for (int gets = 0; gets < 2; gets++) {
        if (rank == gets) fill(pages, BYTES, 2 + gets);
        protect();
        MPI_Win_fence(0, win);
        if (rank == 0 && gets) MPI_Get(pages, BYTES, MPI_BYTE, 1, 0, BYTES, MPI_BYTE, win);
        if (rank == 0 && !gets) MPI_Put(pages, BYTES, MPI_BYTE, 1, 0, BYTES, MPI_BYTE, win);
        MPI_Win_fence(0, win);
        EXPECT_FILLED(pages, BYTES, 2 + gets);
    }
    MPI_Win_free(&win);
    return end();
}
