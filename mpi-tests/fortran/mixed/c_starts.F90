! C starts and finishes MPI, and the first call from Fortran has a sentinel.
! ranks: 2
#include "check.h"
subroutine exchange() bind(c)
  use checks
  implicit none
  integer :: number
  integer, allocatable :: ignored(:)
#ifndef PEER
  ! MPICH sets C's names for them in the first call from Fortran.
  call show_sentinels()
#endif
  number = 3
  call MPI_Allreduce(MPI_IN_PLACE, number, 1, MPI_INTEGER, MPI_SUM, world, ierr)
  EXPECT(number, 6)
  call find_place()
  ignored = transfer(MPI_STATUS_IGNORE, [0])
  call MPI_Sendrecv(rank, 1, MPI_INTEGER, right, 5, number, 1, MPI_INTEGER, left, 5, world, MPI_STATUS_IGNORE, ierr)
  EXPECT([number, transfer(MPI_STATUS_IGNORE, [0])], [left, ignored])
  call show_sentinels()
end subroutine

#include "sentinels.h"
