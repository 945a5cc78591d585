// ranks: 2
// only: shm
// env: HALYARD_HUGE_PAGES=off
// With the setting off, a busy buffer keeps its pages.
#include "huge_pages.h"

int main(void) {
    begin();
    long gained = pass_around(aligned_alloc(2 << 20, 4 << 20));
    if (are_given_on_request()) EXPECT(gained, 0);
    return end();
}
