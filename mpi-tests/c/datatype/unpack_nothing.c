// ranks: 1
// MPI_Unpack from a buffer of no bytes succeeds and changes nothing.
#include "check.h"

int main(void) {
    int packed = 5, value = 7, position = 0;
    begin();
    MPI_Unpack(&packed, 0, &position, &value, 1, MPI_INT, WORLD);
    EXPECT(position, 0), EXPECT(value, 7);
    return end();
}
