// ranks: 1 2 3 5 12
// Broadcast, gather, scatter, allgather and all-to-all deliver every block and touch nothing else, in every
// form, in place or not, when the ranks describe their data with different types.
#include "movement.h"

int main(void) {
    begin();
    const int sizes[] = {1, 0, 12, 13, 40, 700, 5001};
    use(WORLD);
    in_every_form(every_movement, sizes, size > 5 ? 5 : LENGTH(sizes));
    return end();
}
