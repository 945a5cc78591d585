// Locks still exclude when there are more members than one lock word has room for.
// ranks: 35
// only: shm
#include "contention.h"

int main(void) {
    begin();
    struct window w = open_window(ALLOCATED, (CELLS + 2) * sizeof(long));
    locks_compete(&w, 4);
    close_window(&w);
    return end();
}
