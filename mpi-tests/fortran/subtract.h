! A user's operation on integers, whose result shows the order of its operands.
#define NAMED subtract
#define WIDTH 1
#include "user_function.h"
    EXPECT(datatype == MPI_INTEGER)
    b = a - b
  end subroutine
