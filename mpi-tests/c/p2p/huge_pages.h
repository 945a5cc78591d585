// Sends a buffer from malloc back and forth until it has paid for huge pages.
#include <sys/mman.h>

#include "check.h"

enum { BYTES = 3000000, TRIPS = 120, COLLAPSE = 25 };

static int is_setting(const char *name, const char *value) {
    char path[128], text[128] = "";
    snprintf(path, sizeof path, "/sys/kernel/mm/transparent_hugepage/%s", name);
    FILE *file = fopen(path, "r");
    int is_read = file && fgets(text, sizeof text, file);
    if (file) fclose(file);
    return is_read && strstr(text, value);
}

// Whether huge pages come to those who ask, and to nobody else.
static int are_given_on_request(void) {
    return is_setting("enabled", "[madvise]") && is_setting("hpage_pmd_size", "2097152") && madvise(NULL, 0, COLLAPSE) == 0;
}

static long kib_in_huge_pages(void) {
    char line[256];
    long kib = 0;
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    while (file && fgets(line, sizeof line, file)) sscanf(line, "AnonHugePages: %ld", &kib);
    if (file) fclose(file);
    return kib;
}

// Returns the KiB of huge pages that it brought. Every message must arrive whole meanwhile.
static long pass_around(char *buffer) {
    long before = kib_in_huge_pages();
    for (int trip = 0; trip < TRIPS; trip++) {
        if (rank == trip % 2) fill(buffer, BYTES, trip), MPI_Send(buffer, BYTES, MPI_BYTE, !rank, 0, WORLD);
        else MPI_Recv(buffer, BYTES, MPI_BYTE, !rank, 0, WORLD, MPI_STATUS_IGNORE);
        EXPECT_FILLED(buffer, BYTES, trip);
    }
    return kib_in_huge_pages() - before;
}
