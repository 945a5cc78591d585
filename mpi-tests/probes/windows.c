// What idle windows, attached regions and outstanding operations add to the cost of a call, and what memory stays
// after it is freed. For two ranks.
#include "../c/rma/rma.h"

#include <time.h>

enum { WINDOWS = 1000, REGIONS = 50000, BLOCKS = 300, MIB = 1 << 20 };

static struct window used;
static long regions[REGIONS + 1], one = 1;

static void poll_once(void) {
    int found;
    MPI_Iprobe(NEXT, 0, WORLD, &found, MPI_STATUS_IGNORE);
}

static void lock_and_flush(void) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, used.win);
    MPI_Win_flush(rank, used.win);
    MPI_Win_unlock(rank, used.win);
}

static void attach_and_put(void) {
    MPI_Aint own, other;
    MPI_Win_attach(used.win, regions, sizeof(long));
    MPI_Get_address(regions, &own);
    MPI_Sendrecv(&own, 1, MPI_AINT, NEXT, 0, &other, 1, MPI_AINT, NEXT, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Put(&one, 1, MPI_LONG, NEXT, other, 1, MPI_LONG, used.win);
    MPI_Win_flush(NEXT, used.win);
    MPI_Barrier(WORLD);
    MPI_Win_detach(used.win, regions);
}

static void accumulate(void) { MPI_Accumulate(&one, 1, MPI_LONG, NEXT, used.start[NEXT], 1, MPI_LONG, MPI_SUM, used.win); }

// The least processor time for one call, in three rounds.
static double cost(void (*call)(void), int calls) {
    double least = 1e300;
    for (int round = 0; round < 3; round++) {
        clock_t start = clock();
        for (int i = 0; i < calls; i++) call();
        double taken = (double)(clock() - start) / calls;
        least = taken < least ? taken : least;
    }
    return least;
}

static double resident_mib(void) {
    long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    EXPECT(fscanf(file, "%*d %ld", &pages), 1);
    fclose(file);
    return (double)pages * sysconf(_SC_PAGESIZE) / MIB;
}

static void report(const char *label, double figure) {
    if (rank == 0) printf("%s %.2f\n", label, figure);
}

int main(void) {
    static struct window idle[WINDOWS];
    static void *blocks[BLOCKS];
    begin();
    double poll = cost(poll_once, 100000);
    used = open_window(DYNAMIC, sizeof(long));
    double lock = cost(lock_and_flush, 100000);
    for (int i = 0; i < WINDOWS; i++) idle[i] = open_window(i % KINDS, 8);
    report("idle_poll_ratio", cost(poll_once, 100000) / poll);
    report("idle_lock_ratio", cost(lock_and_flush, 100000) / lock);
    for (int i = 0; i < WINDOWS; i++) close_window(&idle[i]);

    MPI_Win_lock_all(0, used.win);
    double attach = cost(attach_and_put, 300), queued = cost(accumulate, 2000);
    report("outstanding_ratio", cost(accumulate, 100000) / queued);
    MPI_Win_flush_all(used.win);
    for (int i = REGIONS; i > 0; i--) MPI_Win_attach(used.win, &regions[i], sizeof(long));
    report("attached_ratio", cost(attach_and_put, 300) / attach);
    MPI_Win_unlock_all(used.win);
    close_window(&used);

    double before = resident_mib();
    for (int i = 0; i < BLOCKS; i++) MPI_Alloc_mem(MIB, MPI_INFO_NULL, &blocks[i]), memset(blocks[i], 1, MIB);
    for (int i = 0; i < BLOCKS; i++)
        if (i % 60) MPI_Free_mem(blocks[i]);
    EACH_KIND(kind) used = open_window(kind, 100 * MIB), close_window(&used);
    report("kept_mib", resident_mib() - before);
    for (int i = 0; i < BLOCKS; i += 60) MPI_Free_mem(blocks[i]);
    return end();
}
