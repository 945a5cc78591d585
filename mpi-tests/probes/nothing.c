// Starts MPI and ends it.
#include "../c/check.h"

int main(void) {
    begin();
    return end();
}
