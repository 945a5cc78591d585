// ranks: 2 4
// Collectives are right at sizes that take the algorithms for large messages, on ranks in reverse order.
#include "movement.h"
#include "reduction.h"

int main(void) {
    begin();
    MPI_Comm reversed;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    use(reversed);
    for (int i = 0; i < 20; i++) MPI_Barrier(comm);
    for (turn = 0; turn < 2; turn++) {
        every_movement(33001);
        every_reduction(33001);
    }
    MPI_Comm_free(&reversed);
    return end();
}
