// ranks: 2 5 12
// On an intercommunicator of unequal groups, each group gets the other's data.
#include "movement.h"
#include "reduction.h"

int main(void) {
    begin();
    const int sizes[] = {1, 0, 13, 2500};
    use_two_groups(size == 2 ? 1 : 2);
    in_every_form(every_movement, sizes, size > 5 ? 3 : LENGTH(sizes));
    in_every_form(every_reduction, sizes, size > 5 ? 3 : LENGTH(sizes));
    MPI_Comm_free(&comm);
    return end();
}
