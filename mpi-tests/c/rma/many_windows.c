// An open window costs one mapping at most and no descriptor, and a freed one nothing. Blocks cost neither.
// ranks: 5
// only: shm tcp
#include "rma.h"

#include <dirent.h>

enum { WINDOWS = 150, BLOCKS = 300, SLACK = 60 };

static int mappings(void) {
    FILE *list = fopen("/proc/self/maps", "r");
    int lines = 0;
    for (int letter; (letter = getc(list)) != EOF;) lines += letter == '\n';
    fclose(list);
    return lines;
}

static int descriptors(void) {
    DIR *list = opendir("/proc/self/fd");
    int entries = 0;
    while (readdir(list)) entries++;
    closedir(list);
    return entries;
}

// Every window has operations of its own under way at once.
static void use_windows(enum kind kind, int count) {
    static struct window windows[WINDOWS];
    static int values[WINDOWS];
    int mapped = mappings(), open = descriptors();
    for (int i = 0; i < count; i++) windows[i] = open_window(kind, sizeof(int)), values[i] = i;
    for (int i = 0; i < count; i++) {
        MPI_Win_fence(0, windows[i].win);
        MPI_Accumulate(&values[i], 1, MPI_INT, NEXT, windows[i].start[NEXT], 1, MPI_INT, MPI_SUM, windows[i].win);
    }
    EXPECT_TRUE(mappings() <= mapped + count + SLACK && descriptors() <= open + SLACK);
    for (int i = 0; i < count; i++) {
        MPI_Win_fence(0, windows[i].win);
        EXPECT(*(int *)windows[i].base, i);
        close_window(&windows[i]);
    }
    EXPECT_TRUE(mappings() <= mapped + SLACK);
}

static void use_blocks(void) {
    static void *blocks[BLOCKS];
    int mapped = mappings(), open = descriptors();
    for (int i = 0; i < BLOCKS; i++) MPI_Alloc_mem(70 << 20, MPI_INFO_NULL, &blocks[i]);
    EXPECT_TRUE(mappings() <= mapped + SLACK && descriptors() <= open + SLACK);
    for (int i = 0; i < BLOCKS; i++) MPI_Free_mem(blocks[i]);
}

int main(void) {
    begin();
    EACH_KIND(kind) use_windows(kind, WINDOWS);
    use_blocks();
    return end();
}
