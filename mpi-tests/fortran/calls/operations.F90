! Operations written in Fortran get Fortran's handles, in any call that reduces.
! ranks: 3
#include "check.h"
module functions
  use checks
  implicit none
  HANDLE(MPI_Datatype) :: expected
contains
  ! Joins decimal digits, which shows the order of the operands.
#define NAMED join
#define WIDTH 2
#include "user_function.h"
    EXPECT(datatype == expected)
    b = a * 10**(1 + int(log10(b + 0.5))) + b
  end subroutine

#include "subtract.h"
end module

program operations
  use functions
  implicit none
  HANDLE(MPI_Op) :: joined, others(100)
  HANDLE(MPI_Request) :: request
  integer, asynchronous :: sent(4), got(4)
  integer :: i
  logical :: commutes

  call begin()
  call MPI_Type_contiguous(2, MPI_INTEGER, expected, ierr)
  call MPI_Type_commit(expected, ierr)
  call MPI_Op_create(join, .false., joined, ierr)
  call MPI_Op_commutative(joined, commutes, ierr)
  EXPECT(.not. commutes)
  do i = 1, size(others)
    call MPI_Op_create(subtract, .true., others(i), ierr)
  end do
  call MPI_Op_commutative(others(100), commutes, ierr)
  EXPECT(commutes)
  got(:2) = [1, 2]
  call MPI_Reduce_local([10, 20], got, 2, MPI_INTEGER, others(100), ierr)
  EXPECT(got(:2), [9, 18])
  do i = 1, size(others)
    call MPI_Op_free(others(i), ierr)
    EXPECT(others(i) == MPI_OP_NULL)
  end do

  sent = from(1 + rank, 4)
  call MPI_Allreduce(sent, got, 2, expected, joined, world, ierr)
  EXPECT(got, [123, 234, 345, 456])
  call MPI_Scan(sent, got, 1, expected, joined, world, ierr)
  if (rank == 1) EXPECT(got(:2), [12, 23])

  ! The operation outlives its handle, though another may take its place.
  got = 0
  call MPI_Iallreduce(sent, got, 2, expected, joined, world, request, ierr)
  call MPI_Op_free(joined, ierr)
  call MPI_Op_create(subtract, .true., others(1), ierr)
  call MPI_Wait(request, MPI_STATUS_IGNORE, ierr)
  EXPECT(got, [123, 234, 345, 456])
  call MPI_Op_free(others(1), ierr)
  call MPI_Type_free(expected, ierr)
  call finish()
end program
