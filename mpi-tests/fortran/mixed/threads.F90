! Threads start collectives on sections in Fortran, and C completes them.
! ranks: 2
! bindings: f08
! cflags: -pthread
! halyard: MPICH refuses a predefined operation on a section
! not: openmpi, whose modules take no array sections
#include "check.h"
recursive subroutine reduce_often(comm) bind(c)
  use checks
  implicit none
  interface
    subroutine wait_for(request) bind(c)
      import
      type(MPI_Request) :: request
    end subroutine
  end interface
  type(MPI_Comm), intent(in) :: comm
  type(MPI_Request) :: requests(3)
  integer, asynchronous :: a(4, 40)
  integer :: me, n
  call MPI_Comm_rank(comm, me)
  do n = 1, 40
    a = -1
    a(1, :) = from(me + n, 40)
    call MPI_Iallreduce(a(1, :n), a(2, :n), n, MPI_INTEGER, MPI_SUM, comm, requests(1))
    call MPI_Irecv(a(3, :n), n, MPI_INTEGER, 1 - me, 0, comm, requests(2))
    call MPI_Isend(a(1, :n), n, MPI_INTEGER, 1 - me, 0, comm, requests(3))
    call wait_for(requests(1))
    call wait_for(requests(2))
    call wait_for(requests(3))
    EXPECT([a(2, :n), a(3, :n)], [2 * from(n, n) + 1, from(1 - me + n, n)])
  end do
end subroutine
