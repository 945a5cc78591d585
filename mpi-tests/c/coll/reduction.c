// ranks: 1 2 3 5 12
// Every reduction combines the ranks in order and touches nothing else, in every form, in place or not.
#include "reduction.h"

int main(void) {
    begin();
    const int sizes[] = {1, 0, 12, 13, 40, 700, 5001};
    use(WORLD);
    in_every_form(every_reduction, sizes, size > 5 ? 5 : LENGTH(sizes));
    return end();
}
