// Atomic operations of different kinds are atomic against each other, and locks exclude.
// ranks: 4
// also: nocma
// halyard: the standard promises atomicity only between operations of one kind
#include "contention.h"

int main(void) {
    begin();
    compete(40);
    return end();
}
