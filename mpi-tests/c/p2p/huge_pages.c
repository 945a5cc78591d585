// ranks: 2
// only: shm
// A busy buffer gets huge pages, unless the program has declined them for it.
#include "huge_pages.h"

int main(void) {
    begin();
    char *declined = mmap(NULL, 2 * BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(declined, 2 * BYTES, MADV_NOHUGEPAGE);
    EXPECT(pass_around(declined), 0);
    // This one starts a block, so no neighbour decides whether that can be promoted.
    long gained = pass_around(aligned_alloc(2 << 20, 4 << 20));
    if (are_given_on_request() && !getenv("MPI_TEST_SLOWDOWN")) EXPECT_TRUE(gained >= 2048);
    return end();
}
