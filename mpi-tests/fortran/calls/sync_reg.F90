! MPI_F_sync_reg keeps an optimizer from holding a variable in a register while MPI changes it.
! ranks: 2
! cflags: -O3
! only: shm abi
! halyard: MPICH 5 lacks the call
#include "check.h"
program sync_reg
  use checks
  implicit none
  HANDLE(MPI_Datatype) :: absolute
  integer :: number
  real :: table(2, 2)
  integer(aint) :: address(1)

  call begin()
  call MPI_Get_address(number, address(1), ierr)
  call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, absolute, ierr)
  call MPI_Type_commit(absolute, ierr)
  number = 5 + rank
  call MPI_F_sync_reg(number)
  call MPI_Sendrecv_replace(MPI_BOTTOM, 1, absolute, right, 0, left, 0, world, MPI_STATUS_IGNORE, ierr)
  call MPI_F_sync_reg(number)
  EXPECT(number, 5 + left)
  table = 2
  call MPI_F_sync_reg(table)
  EXPECT(all(table == 2))
  call MPI_Type_free(absolute, ierr)
  call finish()
end program
