! Every collective in its three forms, on buffers with different strides, of which one is negative.
! ranks: 3
! bindings: f08
! halyard: MPICH fails in reductions and wherever a buffer holds several blocks
! not: openmpi, whose modules take no array sections
#define SECTIONS
#include "calls/collectives.F90"
