! A library that has its own copy of the sentinels, unless the loader gives it another's.
#include "check.h"
subroutine start() bind(c)
  use checks
  call MPI_Init(ierr)
end subroutine

subroutine work() bind(c)
  use checks
  implicit none
  HANDLE(MPI_Request) :: requests(2)
  integer, asynchronous :: number
  integer, allocatable :: ignored(:)
  allocate (ignored, source=[transfer(MPI_STATUS_IGNORE, [0]), transfer(MPI_STATUSES_IGNORE, [0])])
  call find_place()
  number = 20 + rank
  call MPI_Allreduce(MPI_IN_PLACE, number, 1, MPI_INTEGER, MPI_SUM, world, ierr)
  EXPECT(number, 41)
  call MPI_Sendrecv_replace(number, 1, MPI_INTEGER, right, 5, left, 5, world, MPI_STATUS_IGNORE, ierr)
  call MPI_Irecv(number, 1, MPI_INTEGER, left, 6, world, requests(1), ierr)
  call MPI_Isend(rank, 1, MPI_INTEGER, right, 6, world, requests(2), ierr)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierr)
  EXPECT([number, transfer(MPI_STATUS_IGNORE, [0]), transfer(MPI_STATUSES_IGNORE, [0])], [left, ignored])
end subroutine

subroutine stop() bind(c)
  use checks
  call finish()
  flush (output_unit)
end subroutine
